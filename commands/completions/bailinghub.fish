# fish completion for bailinghub. The program itself lists what may come next.
function __bailinghub_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l lines ($words[1] completion suggest --output=text --word="$current" -- $words[2..] 2>/dev/null)
    if test "$lines[1]" = files
        __fish_complete_path "$current"
    else
        string join -- \n $lines[2..]
    end
end
complete -c bailinghub -f -a '(__bailinghub_complete)'
