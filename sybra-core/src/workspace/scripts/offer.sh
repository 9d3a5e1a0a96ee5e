# Moves the agent's copy of the branch TARGET from OLD to NEW, unless the agent has made it its own.
share_boundary
[ "$(agent symbolic-ref -q HEAD)" != "refs/heads/$TARGET" ] || exit 0
agent update-ref -m 'moved by the user' "refs/heads/$TARGET" "$NEW" "$OLD" || true
