#!/bin/sh
# Archives the shop's uploads. It knows nothing of Synapsys.
set -eu
shop=$1
archive=$shop/backups/uploads-$(date +%Y%m%d-%H%M%S).tar.gz

mkdir -p "$shop/backups"
trap 'rm -f "$archive.part"' EXIT
trap 'exit 143' TERM
tar -czvf "$archive.part" -C "$shop" uploads
mv "$archive.part" "$archive"
echo "wrote $archive"
