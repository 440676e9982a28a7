#!/usr/bin/env bash
# Runs `tflogdiff upgrade` or `tflogdiff gate` with its settings taken from the environment. docs/ci.md lists them.
set -euo pipefail
# The globs are split into words here, and expanded by tflogdiff, which notices one that matches nothing.
set -f

if [ "${SAVE:-false}" = true ]; then
  arguments=(gate save ${STACK_COMMAND:+"--command=$STACK_COMMAND"})
elif [ -n "${BASE:-}" ] && [ -z "${STACK_COMMAND:-}" ]; then
  # A shallow clone may lack the commit. If it cannot be fetched, tflogdiff says so in the summary.
  git cat-file -e "$BASE^{commit}" 2>/dev/null || git fetch --quiet --no-tags --depth=1 origin "$BASE" || true
  arguments=(upgrade --ci "--base=$BASE" ${FAIL_ON:+"--fail-on=$FAIL_ON"})
else
  arguments=(gate check ${FAIL_ON:+"--fail-on=$FAIL_ON"} ${STACK_COMMAND:+"--command=$STACK_COMMAND"})
fi

# With exec, no shell stays behind that has the tokens in its environment.
# shellcheck disable=SC2086
exec tflogdiff "${arguments[@]}" --comment ${JOBS:+"--jobs=$JOBS"} ${STACKS:-.}
