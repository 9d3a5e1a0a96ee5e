# Puts the files that are not ignored back as the parcel OLD has them, after stage.sh.
text_of "$OLD" work >"$SHADOW/work" && read -r _ old_tree <"$SHADOW/work"
[ "$tree" = "$old_tree" ] || shadow read-tree --reset -u "$old_tree"
