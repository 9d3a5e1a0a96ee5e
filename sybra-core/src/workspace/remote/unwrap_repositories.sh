# Does the same to the repositories inside the tree. Those that have gone must go before the tree's
# files change, and the others must follow after that.
text_of "$OLD" repositories >"$SHADOW/old-repositories"
text_of "$NEW" repositories >"$SHADOW/new-repositories"

drop_repositories() {
    sed '1!G;h;$!d' "$SHADOW/old-repositories" | while IFS=$TAB read -r key files refs _ _ path; do
        [ -e "./$path/.git" ] && [ -z "$(id_of "$NEW" "git-$key")" ] || continue
        is_at "$refs" "$files" '' '' </dev/null || continue
        [ "$files" = - ] || lay_files "$(inner mktree </dev/null)" </dev/null
        rm -rf "./$path/.git"
    done
}

follow_repositories() {
    only_in new-repositories old-repositories | while IFS=$TAB read -r key files refs _ git_dir path; do
        follow_repository </dev/null
    done
}

follow_repository() {
    grep "^$key" "$SHADOW/old-repositories" >"$SHADOW/before" || echo "$key$TAB-" >"$SHADOW/before"
    IFS=$TAB read -r _ old_files old_refs old_git old_git_dir _ <"$SHADOW/before"
    if [ -e "./$path/.git" ] && ! is_at "$old_refs" "$old_files" "$refs" "$files"; then
        set_repository_aside
        return
    fi
    [ -e "./$path/.git" ] && [ "$git_dir" = "$old_git_dir" ] || old_git=
    mkdir -p "./$path" "$git_dir/objects" "$git_dir/refs"
    follow "git-$key" "$git_dir" "$old_git"
    if [ -n "$(id_of "$NEW" "link-$key")" ]; then
        rm -rf "./$path/.git"
        text_of "$NEW" "link-$key" >"./$path/.git"
    fi
    [ "$files" = - ] || lay_files "$files"
}

set_repository_aside() {
    for store in objects lfs; do
        follow "git-$key/$store" "$(inner rev-parse --absolute-git-dir)/$store" ''
    done
    text_of "$NEW" "refs-$key" | while read -r id name; do
        inner update-ref "refs/heads/$ASIDE/${name#refs/}" "$id^{commit}" || true
    done
    if [ "$files" != - ]; then
        parent=$(text_of "$NEW" "refs-$key" | sed -n 's/ HEAD$//p')
        work=$(as_sybra inner commit-tree ${parent:+-p "$parent"} -m 'Uncommitted work' "$files")
        inner update-ref "refs/heads/$ASIDE/files" "$work"
    fi
    echo_line "note the repository in $path changed both inside and outside the sandbox; the sandbox's version is on its branches under $ASIDE"
}
