# Deletes the folders that standard input names, one on each line.
while IFS= read -r folder; do
    rm -rf "./$folder" 2>/dev/null || { chmod -R u+rwX "./$folder" && rm -rf "./$folder"; }
done
