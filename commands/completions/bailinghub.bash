# bash completion for bailinghub. The program itself lists what may come next.
_bailinghub() {
	local word kind words=() current=${COMP_WORDS[COMP_CWORD]}
	# bash splits --flag=value into three words.
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == = ]] || words+=("$word")
	done
	[[ $current == = ]] && current=
	COMPREPLY=()
	{
		read -r kind
		while IFS=$'\t' read -r word _; do COMPREPLY+=("$word"); done
	} <<<"$("${1/#\~/$HOME}" completion suggest --output=text --word="$current" -- "${words[@]}" 2>/dev/null)"
	# With no reply bash completes file names. Only bash 4 and later can be told not to.
	[[ $kind == files ]] || compopt +o default 2>/dev/null
	return 0
}
complete -o default -F _bailinghub bailinghub
