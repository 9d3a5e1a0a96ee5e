# Stands in for Claude Code, at a small part of its cost. It runs what follows `do:` in a message, up
# to the first line break, double quote or backslash, and fails if that does.
exec 3>&1

# In a terminal it commits a file, leaves a daemon behind, and quits.
if [ -t 0 ]; then
    (trap '' HUP TERM; exec setsid sleep 600) &
    echo typed >typed && git add typed && git commit --allow-empty -m Typed && exec sleep 0.1
fi

say() { echo '{"type":"assistant","message":{"content":"'"$*"'"}}' >&3; }

# Asks for a command, and waits for no answer.
request() {
    echo '{"type":"control_request","request_id":"'"$1"'","request":{"subtype":"can_use_tool",'\
'"tool_name":"Bash","tool_use_id":"'"$1"'","input":{"command":"'"$2"'"}}}' >&3
}

# Asks for a command, and runs it if it is allowed.
ask() {
    asked=$((asked + 1))
    request "$asked" "$*"
    read -r answer
    case $answer in *'"allow"'*) eval "$*" ;; esac
}

# Takes a turn.
model() {
    curl -sSf "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
        -H 'content-type: application/json' \
        -d '{"model":"claude-sonnet-4-5","max_tokens":100,"stream":true,"messages":[]}'
}

echo '{"type":"system","subtype":"init","session_id":"one"}'
while read -r line; do
    case $line in
        *'"client_composed"'*do:*) script=${line#*do:} ;;
        *'"client_composed"'*) script=: ;;
        *) continue ;;
    esac
    (set -e; eval "${script%%[\"\\]*}") >"$HOME/output" 2>&1
    if [ $? = 0 ]; then
        echo '{"type":"result","result":"done"}'
    else
        echo '{"type":"result","is_error":true,"result":"'"$(tr -cd ' -!#-[]-~' <"$HOME/output")"'"}'
    fi
done
