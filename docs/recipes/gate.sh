#!/usr/bin/env bash
# Plans each stack, and compares it with the last good plan on the default branch. docs/ci.md has the settings.
set -euo pipefail
shopt -s globstar nullglob
trap 'exit 2' ERR

work=.tflogdiff
baseline=$work/baseline
export STACK_COMMAND=${STACK_COMMAND:-terraform init -input=false && terraform plan -input=false}
# The logs are not redacted, so they stay out of the folder that is cached or published.
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

record_stacks() {
  local path
  for path in ${STACKS:-.}; do
    [ -d "$path" ] || path=$(dirname "$path")
    printf '%s\0' "$(realpath --relative-to=. "$path")"
  done | sort -zu | {
    # A stack that fails is told by its log.
    # shellcheck disable=SC2016
    xargs -0 -r -n 1 -P "${JOBS:-4}" bash -c '
      name=$2; [ "$name" != . ] || name=root
      cd "$2" && tflogdiff record -o "$1/$name.log" -- bash -c "$STACK_COMMAND" >/dev/null 2>&1 </dev/null || true
    ' record "$logs"
  }
  [ -n "$(ls "$logs")" ] || { echo "no folder matches STACKS=$STACKS" >&2 && exit 2; }
}

# A stack that failed keeps its older snapshot, and one that is gone loses it.
save_baseline() {
  local file name
  for file in "$baseline"/**/*.snap; do
    name=${file#"$baseline"/}
    [ -e "$logs/${name%.snap}.log" ] || rm "$file"
  done
  for file in "$logs"/**/*.log; do
    name=${file#"$logs"/}
    if tflogdiff "$file" >/dev/null; then tflogdiff snapshot save "$baseline/${name%.log}.snap" "$file"; fi
  done
}

fetch_from_gitlab() {
  local status
  status=$(curl -sSL --retry 3 -o "$logs/artifacts.zip" -w '%{http_code}' -H "JOB-TOKEN: $CI_JOB_TOKEN" \
    -G --data-urlencode "job=$CI_JOB_NAME" \
    "$CI_API_V4_URL/projects/$CI_PROJECT_ID/jobs/artifacts/$CI_DEFAULT_BRANCH/download") || exit 2
  case $status in
    200) unzip -qo "$logs/artifacts.zip" "$baseline/*" || [ $? = 11 ] || exit 2 ;;
    404) ;;
    *) echo "cannot fetch the baseline: HTTP $status" >&2 && exit 2 ;;
  esac
  rm -f "$logs/artifacts.zip"
}

post_summary() {
  [ -z "${GITHUB_STEP_SUMMARY:-}" ] || cat "$work/summary.md" >>"$GITHUB_STEP_SUMMARY"
  if [ -n "${PULL_REQUEST:-}" ]; then
    gh pr comment "$PULL_REQUEST" --body-file "$work/summary.md"
  elif [ -n "${CI_MERGE_REQUEST_IID:-}" ] && [ -n "${COMMENT_TOKEN:-}" ]; then
    curl -fsS -o /dev/null -H "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode "body@$work/summary.md" \
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
  fi
}

mkdir -p "$baseline"
[ -z "${GITLAB_CI:-}" ] || fetch_from_gitlab
[ -n "$(ls "$baseline")" ] || echo "there is no baseline yet, so every change counts as new" >&2
record_stacks
if [ "${SAVE:-false}" = true ]; then
  save_baseline
  FAIL_ON=error
fi

compare=(tflogdiff "$baseline" "$logs" ${FAIL_ON:+--fail-on "$FAIL_ON"})
code=0
"${compare[@]}" || code=$?
"${compare[@]}" -o "$work/summary.md" || true
"${compare[@]}" -o "$work/junit.xml" || true
post_summary || echo "the summary could not be posted" >&2
exit "$code"
