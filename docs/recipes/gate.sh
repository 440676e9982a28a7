#!/usr/bin/env bash
# Runs `tflogdiff gate` with its settings taken from the environment. docs/ci.md lists them.
set -euo pipefail
# The globs are split into words here, and expanded by tflogdiff, which notices one that matches nothing.
set -f

if [ "${SAVE:-false}" = true ]; then
  arguments=(save)
else
  arguments=(check ${FAIL_ON:+"--fail-on=$FAIL_ON"})
fi

# With exec, no shell stays behind that has the tokens in its environment.
# shellcheck disable=SC2086
exec tflogdiff gate "${arguments[@]}" --comment ${STACK_COMMAND:+"--command=$STACK_COMMAND"} ${JOBS:+"--jobs=$JOBS"} -- ${STACKS:-.}
