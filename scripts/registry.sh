# shellcheck shell=bash
# Makes container images in a registry's own storage, so that the lab's starts with them.

# Moves a file there, and prints its OCI descriptor.
add_blob() {
  local storage=$1 file=$2 type=$3 digest
  digest=$(sha256sum <"$file" | cut -d ' ' -f 1)
  printf '{"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %s}' \
    "$type" "$digest" "$(stat --format %s "$file")"
  install -D -m 644 "$file" "$storage/docker/registry/v2/blobs/sha256/${digest:0:2}/$digest/data"
}

digest_in() { grep -o 'sha256:[0-9a-f]*' <<<"$1"; }

# add_image STORAGE ROOT SETTINGS NAME:TAG...   SETTINGS are members of the image's config, in JSON.
add_image() {
  local storage=$1 root=$2 settings=$3 layer config manifest name link
  shift 3
  tar --create --owner 0 --group 0 --file "$root.tar" -C "$root" .
  layer=$(add_blob "$storage" "$root.tar" layer.v1.tar)
  printf '{"os": "linux", "architecture": "%s", "config": {"Env": ["PATH=%s"], %s},
    "rootfs": {"type": "layers", "diff_ids": ["%s"]}}' "$(dpkg --print-architecture)" \
    /usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$settings" "$(digest_in "$layer")" >"$root.json"
  config=$(add_blob "$storage" "$root.json" config.v1+json)
  printf '{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
    "config": %s, "layers": [%s]}' "$config" "$layer" >"$root.json"
  manifest=$(digest_in "$(add_blob "$storage" "$root.json" manifest.v1+json)")
  layer=$(digest_in "$layer") config=$(digest_in "$config")
  for name; do
    for link in "$layer _layers/${layer/://}" "$config _layers/${config/://}" \
      "$manifest _manifests/revisions/${manifest/://}" "$manifest _manifests/tags/${name#*:}/current"; do
      printf %s "${link% *}" | install -D -m 644 /dev/stdin \
        "$storage/docker/registry/v2/repositories/${name%:*}/${link#* }/link"
    done
  done
}

# copy_programs ROOT PROGRAM...   Into ROOT's PATH, with whatever libraries they are linked with.
copy_programs() {
  local root=$1
  shift
  install -D --target-directory "$root/usr/local/bin" "$@"
  # ldd does not name the loader of a program that needs no library, so /bin/true is asked too.
  { ldd "$@" /bin/true 2>/dev/null || true; } | { grep -oP '^\t(\S+ => )?\K/\S+' || true; } | sort -u |
    xargs --no-run-if-empty cp -L --parents -t "$root"
}

# add_programs STORAGE NAME:TAG PROGRAM...   An image that has only those.
add_programs() {
  local storage=$1 name=$2 root=$1.work/root
  shift 2
  rm -rf "$storage.work"
  copy_programs "$root" "$@"
  add_image "$storage" "$root" "\"Cmd\": [\"${1##*/}\"]" "$name"
  rm -r "$storage.work"
}
