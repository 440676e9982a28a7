name: tflogdiff
description: Plan each stack, compare it with its base or its last good plan, and fail only for the kinds of change that you name

inputs:
  stacks:
    description: Globs of the stacks' folders, or of files in them, such as stacks/**/backend.tf
    default: .
  command:
    description: What to run in each folder in place of init and plan. With it, a pull request is compared with the baseline
    default: ""
  fail-on:
    description: Some of error, warning, drift, create, update, replace and delete. If it is empty, tflogdiff.toml decides
    default: error,replace,delete
  jobs:
    description: How many stacks to run at once
    default: "4"
  comment:
    description: Whether to comment on the pull request, which needs the permission pull-requests write
    default: "true"
  name:
    description: Tells this baseline from others in the repository
    default: plan
  save:
    description: Whether to save the baseline, which is best done after the apply. Only the default branch can
    default: ${{ github.event_name == 'push' }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      # A binary needs the C library that it was built with, so the runner's image is part of its key.
      run: |
        cd "$GITHUB_ACTION_PATH"
        image=$(echo "${ImageOS:-}"; cat /etc/os-release 2>/dev/null || true)
        digest=$({ echo "$image"; find Cargo.toml Cargo.lock build.rs src -type f | sort | xargs cat; } | sha256sum | cut -c-20)
        echo "digest=$digest" >> "$GITHUB_OUTPUT"
        echo "save=$SAVE" >> "$GITHUB_OUTPUT"
      env:
        SAVE: ${{ inputs.save == 'true' && !github.event.pull_request && github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
    - id: binary
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tflogdiff
        key: tflogdiff-binary-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.binary.outputs.cache-hit != 'true'
      shell: bash
      # An action that is used by its path has no repository, and is built from source.
      run: sh "$GITHUB_ACTION_PATH/packaging/install-pinned.sh" "${REPOSITORY:+$GITHUB_SERVER_URL/$REPOSITORY}" "${PINNED:-this checkout}" "$RUNNER_TEMP/tflogdiff"
      env:
        REPOSITORY: ${{ github.action_repository }}
        PINNED: ${{ github.action_ref }}
    - if: steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tflogdiff
        key: ${{ steps.binary.outputs.cache-primary-key }}
    # This step has the token, and runs none of the pull request's code.
    - id: base
      if: ${{ github.event.pull_request && inputs.command == '' }}
      shell: bash
      run: |
        # GitHub checks out a merge of the pull request, whose first parent is the base as it is now.
        if [ "$GITHUB_EVENT_NAME" = pull_request ] && [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ]; then
          BASE=$(git cat-file -p HEAD | awk '$1 == "parent" && !seen++ { print $2 }')
        fi
        if ! git cat-file -e "$BASE^{commit}" 2>/dev/null; then
          key=http.$GITHUB_SERVER_URL/.extraheader
          header="AUTHORIZATION: basic $(printf 'x-access-token:%s' "$GH_TOKEN" | base64 | tr -d '\n')"
          # The empty value drops a header that the checkout has kept.
          git -c "$key=" -c "$key=$header" fetch --quiet --no-tags --depth=1 origin "$BASE"
        fi
        echo "commit=$BASE" >> "$GITHUB_OUTPUT"
      env:
        BASE: ${{ github.event.pull_request.base.sha }}
        GH_TOKEN: ${{ github.token }}
    - id: baseline
      if: steps.base.outputs.commit == ''
      uses: actions/cache/restore@v4
      with:
        path: .tflogdiff/baseline
        key: tflogdiff-baseline-${{ inputs.name }}@${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tflogdiff-baseline-${{ inputs.name }}@
    - shell: bash
      run: PATH="$RUNNER_TEMP/tflogdiff/bin:$PATH" bash "$GITHUB_ACTION_PATH/docs/recipes/gate.sh"
      env:
        BASE: ${{ steps.base.outputs.commit }}
        STACKS: ${{ inputs.stacks }}
        STACK_COMMAND: ${{ inputs.command }}
        FAIL_ON: ${{ inputs.fail-on }}
        JOBS: ${{ inputs.jobs }}
        SAVE: ${{ steps.source.outputs.save }}
    # This step has the token too, and runs none of the pull request's code. A fork's token cannot comment.
    - if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request }}
      shell: bash
      run: |
        "$RUNNER_TEMP/tflogdiff/bin/tflogdiff" gate comment --name="$NAME" || true
      env:
        NAME: ${{ inputs.name }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        GH_TOKEN: ${{ github.token }}
    - if: ${{ !cancelled() && steps.source.outputs.save == 'true' }}
      uses: actions/cache/save@v4
      with:
        path: .tflogdiff/baseline
        key: ${{ steps.baseline.outputs.cache-primary-key }}
