# A parcel is a tree that describes a working copy at one moment. Its entries are:
#   folder-N  the files of the Nth argument, which is a folder that git does not track
#   work      "COMMIT TREE" of a snapshot        refs     lines of "ID NAME"
#   head      what the file HEAD holds           stashes  lines of "ID SUBJECT", oldest first
#   index     the agent's index                  state    a merge or rebase that is under way
#   lfs-N     the files of Git LFS               objects  the ids that all of these refer to
# and those that repositories.sh describes. OLD, if set, is the last parcel that both sides have.
rm -f "$SHADOW"/*.lock
STATE='BISECT_LOG BISECT_START CHERRY_PICK_HEAD MERGE_HEAD MERGE_MODE MERGE_MSG REBASE_HEAD
    REVERT_HEAD SQUASH_MSG rebase-apply rebase-merge sequencer'

# Git that stores a file's bytes as they are, whatever the attributes and settings say.
plain() { GIT_OBJECT_DIRECTORY="$SHADOW/objects" git --git-dir="$SHADOW/plain" "$@"; }

# The id and the text of the entry $2 of the parcel $1. Both are empty if there is none.
id_of() { plain rev-parse -q --verify "$1:$2" || true; }
text_of() { plain cat-file blob "$1:$2" 2>/dev/null || true; }

# Passes on the ids of the objects that exist.
present() { plain cat-file --batch-check='%(objectname)' | sed '/ missing$/d'; }
