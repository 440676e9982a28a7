#!/bin/sh
# Installs a release of tflogdiff for the current user. It needs curl, tar, and sha256sum or shasum.
set -eu

# packaging/build fills this in: the address of the folder that holds the release's files.
release=
prefix=

usage() {
  cat <<'END'
Usage: install.sh [--prefix DIR] [--from URL]

  --prefix DIR  Install into DIR/bin and DIR/share. The default is ~/.local.
  --from URL    The folder that holds the release's files, such as a mirror.

It exits 3 if there is no release at that address, or none for this platform, and 1 for any other failure.
END
}

fail() {
  echo "install.sh: $1" >&2
  exit "${2:-1}"
}

find_target() {
  case $(uname -m) in
    x86_64 | amd64) processor=x86_64 ;;
    aarch64 | arm64) processor=aarch64 ;;
    *) fail "there is no build for the processor $(uname -m); build it with cargo" 3 ;;
  esac
  case $(uname -s) in
    Linux)
      getconf GNU_LIBC_VERSION >/dev/null 2>&1 || fail "the builds for Linux need glibc; build it with cargo" 3
      target=$processor-unknown-linux-gnu
      ;;
    Darwin) target=$processor-apple-darwin ;;
    *) fail "this script does not install on $(uname -s); unpack the archive by hand, or build it with cargo" 3 ;;
  esac
}

download() {
  # With these options, a redirect cannot leave https, and a server that stalls is given up on.
  status=$(curl --silent --show-error --location --proto-redir =https --connect-timeout 30 --speed-time 60 \
    --output "$scratch/$1" --write-out '%{http_code}' --url "$release/$1") || fail "cannot download $release/$1"
  case $status:$1 in
    # A file:// address has no status.
    200:* | 000:*) ;;
    404:SHA256SUMS) fail "there is no release at $release" 3 ;;
    *) fail "cannot download $release/$1: HTTP $status" ;;
  esac
}

checksum() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# Downloads, checks and unpacks this platform's archive, and sets `unpacked` to its folder.
fetch_archive() {
  download SHA256SUMS
  line=$(grep -E "^[0-9a-f]{64}  tflogdiff-v[-+.0-9A-Za-z]*-$target\\.tar\\.gz\$" "$scratch/SHA256SUMS") || {
    grep -Eq '^[0-9a-f]{64}  ' "$scratch/SHA256SUMS" || fail "$release/SHA256SUMS is not a list of checksums"
    fail "the release at $release has no build for $target" 3
  }
  archive=${line##* }
  download "$archive"
  [ "$(checksum "$scratch/$archive")" = "${line%% *}" ] ||
    fail "$archive does not match its checksum, so nothing was installed"
  tar -xzf "$scratch/$archive" -C "$scratch" || fail "cannot unpack $archive"
  unpacked=$scratch/${archive%.tar.gz}
}

# The program is tried under another name and then renamed, so an earlier one stays whole if this one does not run.
install_program() {
  { mkdir -p "$prefix/bin" && staged=$(mktemp "$prefix/bin/.tflogdiff.XXXXXX"); } ||
    fail "cannot write to $prefix/bin; choose another folder with --prefix"
  cp "$unpacked/tflogdiff" "$staged"
  chmod 755 "$staged"
  version=$("$staged" --version) || fail "the program does not run on this machine, so nothing was installed"
  mv -f "$staged" "$prefix/bin/tflogdiff"
}

# Copies a file of the archive to a path under PREFIX/share.
share() {
  mkdir -p "$(dirname "$prefix/share/$2")"
  cp "$unpacked/$1" "$prefix/share/$2"
}

main() {
  while [ $# -gt 0 ]; do
    case $1 in
      --prefix) prefix=${2:?--prefix needs a folder} && shift ;;
      --from) release=${2:?--from needs an address} && shift ;;
      -h | --help) usage && return ;;
      *) usage >&2 && fail "unknown argument: $1" ;;
    esac
    shift
  done
  prefix=${prefix:-$HOME/.local}
  release=${release%/}
  [ -n "$release" ] || fail "pass --from URL, or run the install.sh of a release"
  command -v curl >/dev/null || fail "curl is not installed"
  find_target

  scratch=$(mktemp -d) staged=
  trap 'rm -rf "$scratch" ${staged:+"$staged"}' EXIT
  trap 'exit 1' HUP INT TERM
  fetch_archive
  install_program
  for page in "$unpacked"/man/*.1; do
    share "man/${page##*/}" "man/man1/${page##*/}"
  done
  share completions/tflogdiff.bash bash-completion/completions/tflogdiff
  share completions/tflogdiff.fish fish/vendor_completions.d/tflogdiff.fish
  share completions/_tflogdiff zsh/site-functions/_tflogdiff

  echo "Installed $version as $prefix/bin/tflogdiff"
  case :$PATH: in
    *:"$prefix/bin":*) ;;
    *) echo "That folder is not on your PATH. To add it: export PATH=\"$prefix/bin:\$PATH\"" ;;
  esac
}

# Nothing runs before this line, so a script that is cut off on its way into `sh` does nothing.
main "$@"
