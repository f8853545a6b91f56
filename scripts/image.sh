#!/usr/bin/env bash
# Builds the Dockerfile with buildah, which needs no daemon, and runs Moorage in the image.
# With --debootstrap, Debian's own Python stands in for the base image, so no registry is needed.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# These two work inside another container, where overlays and namespaces often do not.
export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/store" --runroot "$work/run" "$@"; }

base=()
if [[ ${1:-} == --debootstrap ]]; then
    root=$work/root certificates=/etc/ssl/certs/ca-certificates.crt
    debootstrap --variant=minbase --include=python3-venv,python3-pip bookworm "$root" >/dev/null
    ln -s python3 "$root/usr/bin/python"
    install -D -m 644 $certificates "$root$certificates" # A package mirror may have its own CA.
    container=$(buildah from scratch)
    buildah add --quiet "$container" "$root" /
    buildah config --env PIP_CERT=$certificates --env PATH=/usr/sbin:/usr/bin "$container"
    buildah commit --quiet "$container" localhost/base
    base=(--pull-never --build-context python:3.11-slim=container-image://localhost/base)
fi

buildah build "${base[@]}" --tag localhost/moorage .
container=$(buildah from --pull-never localhost/moorage)
head -n 5 examples/requests.jsonl | # The last one is too large on purpose.
    buildah run "$container" -- moorage place --fleet examples/cloud -
echo "The image works, as user $(buildah run "$container" -- id -u)."
