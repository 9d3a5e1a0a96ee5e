# Takes one file through each of FILTERS, out of git and back in. Writes each name before its trial.
set -f
for filter in $FILTERS; do
    echo_line "$filter"
    if [ "$filter" = lfs ]; then
        # One of its files can take long to read.
        git lfs version >/dev/null
        continue
    fi
    file=$(shadow ls-files -- ":(attr:filter=$filter)" | sed -n '/^[^"]/{p;q;}')
    [ -n "$file" ] || continue
    shadow cat-file --filters ":0:$file" >"$SHADOW/sample"
    shadow hash-object --stdin --path="$file" <"$SHADOW/sample" >/dev/null
    rm "$SHADOW/sample"
done
