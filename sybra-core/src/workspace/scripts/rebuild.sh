# Fills a new git directory from a pack. The arguments are HEAD, then pairs of a ref and its commit.
receive
head=$1
shift
while [ $# -gt 0 ]; do
    case $1 in
        refs/stash) agent stash store -q -m restored "$2" ;;
        *) agent update-ref "$1" "$2" ;;
    esac
    shift 2
done
agent reset -q "$head" --
