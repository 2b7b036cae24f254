#compdef bailinghub
# zsh completion for bailinghub. The program itself lists what may come next.
_bailinghub() {
	local -a before=("${(@Q)words[2,CURRENT-1]}") lines candidates
	compset -P 1 '--*=' && before+=("${IPREFIX%=}")
	lines=("${(@f)$(${~words[1]} completion suggest --output=text --word="$PREFIX" -- "${before[@]}" 2>/dev/null)}")
	if [[ $lines[1] == files ]]; then
		_files
	else
		candidates=("${(@)lines[2,-1]/$'\t'/:}")
		_describe bailinghub candidates
	fi
}

# From $fpath this file is the function's body. Sourced, it registers the function.
if [[ $funcstack[1] == _bailinghub ]]; then
	_bailinghub "$@"
else
	compdef _bailinghub bailinghub
fi
