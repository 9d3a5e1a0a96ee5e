# The repositories inside the tree. Each one's git directory travels as plain files, and holds a
# snapshot of its working files unless the outer snapshot has those. The parcel's entries are:
#   repositories  lines of "KEY FILES REFS GIT GIT_DIR PATH" with tabs, outer ones first. FILES is
#                 that snapshot's tree or "-", and REFS and GIT are the ids of the next two entries
#   refs-KEY      lines of "ID NAME"             git-KEY  its git directory
#   link-KEY      its .git, if that is a file
# These functions are about the one that `path` and `key` name.
inner() { git -C "./$path" --git-dir=.git --work-tree=. "$@"; }
with_own_index() (export GIT_INDEX_FILE="$SHADOW/index-files-$key" && inner "$@")

inner_refs() { inner show-ref --head | sed '/ refs\/heads\/unmerged\//d'; }

inner_files() {
    with_own_index read-tree --reset -i HEAD 2>/dev/null || with_own_index read-tree --empty
    with_own_index add -A --ignore-errors --no-warn-embedded-repo || [ $? = 1 ] || return
    with_own_index write-tree
}

# Whether it has the refs $1 and the files $2, or in part $3 and $4 instead.
is_at() {
    case $(inner_refs | plain hash-object --stdin) in "$1" | "$3") ;; *) return 1 ;; esac
    [ "$2" = - ] || case $(inner_files) in "$2" | "$4") ;; *) return 1 ;; esac
}

# Changes its working files to the tree $1.
lay_files() { now=$(inner_files) && with_own_index read-tree -m -u "$now" "$1"; }
