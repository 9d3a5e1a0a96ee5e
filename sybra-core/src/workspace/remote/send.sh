# Writes the parcel's id, and then a pack if it differs from an OLD one.
parcel=$(plain mktree <"$SHADOW/entries")
echo "$parcel"
[ -n "$OLD" ] && [ "$OLD" != "$parcel" ] || exit 0
{
    echo "$parcel" && text_of "$parcel" objects
    { echo "$OLD" && text_of "$OLD" objects; } | present | sed 's/^/^/'
} | shadow pack-objects --revs --stdout --quiet --thin --delta-base-offset
