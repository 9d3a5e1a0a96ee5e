# Reads a pack that holds TIP, which the user moved BRANCH to. If HEAD is still at AGREED, moves it
# there too and writes "adopted".
#   FILES  if set, the files have yet to be changed to match
receive
agent update-ref "refs/remotes/user/$BRANCH" "$TIP"
[ "$(agent rev-parse -q --verify HEAD)" = "$AGREED" ] || exit 0
if [ -n "$FILES" ]; then
    agent update-index -q --refresh >/dev/null || true
    agent read-tree -m -u "$AGREED" "$TIP" || exit 0
fi
agent update-ref -m 'moved by the user' HEAD "$TIP" "$AGREED" || exit 0
echo adopted
[ -n "$FILES" ] || agent reset -q || true
