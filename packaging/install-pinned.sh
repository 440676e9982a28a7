#!/bin/sh
# Installs the version of tflogdiff that this checkout holds, for the Action and the CI recipes.
# It downloads the release if the checkout is one, and otherwise builds it with cargo.
set -eu
[ $# -eq 3 ] || { echo "Usage: install-pinned.sh REPOSITORY_URL TAG_OR_COMMIT PREFIX" >&2; exit 1; }
repository=${1%.git} pinned=$2 prefix=$3
checkout=$(dirname "$0")/..
tag=v$(sed -n 's/^version = "\(.*\)"$/\1/p' "$checkout/Cargo.toml")

# The commits after a release have its version too, so only its tag or its own commit counts.
is_pinned_release() {
  commit=$("$prefix/bin/tflogdiff" --version | sed -n 's/.*(\(.*\))$/\1/p')
  case $pinned in
    "$tag" | "${commit:-$tag}"*) return 0 ;;
    *) return 1 ;;
  esac
}

case $repository in
  https://* | http://*)
    status=0
    sh "$checkout/packaging/install.sh" --from "$repository/releases/download/$tag" --prefix "$prefix" || status=$?
    case $status in
      0) if is_pinned_release; then exit 0; else rm "$prefix/bin/tflogdiff"; fi ;;
      3) ;;
      # A download that is broken is reported, and not hidden behind a slow build.
      *) exit "$status" ;;
    esac
    ;;
esac

command -v cargo >/dev/null || { echo "$pinned has no release for this machine, and building it needs cargo" >&2; exit 1; }
echo "$pinned has no release for this machine, so it is built from source"
exec cargo install --locked --force --path "$checkout" --root "$prefix"
