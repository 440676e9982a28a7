name: tflogdiff
description: Plan each stack, compare it with the default branch, and fail only for the kinds of change that you name

inputs:
  stacks:
    description: Globs of the stacks' folders, or of files in them, such as stacks/**/backend.tf
    default: .
  command:
    description: What to run in each folder
    default: terraform init -input=false && terraform plan -input=false
  fail-on:
    description: Some of error, drift, create, update, replace and delete. If it is empty, tflogdiff.toml decides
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

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: echo "digest=$(cd "$GITHUB_ACTION_PATH" && find Cargo.lock src -type f | sort | xargs cat | sha256sum | cut -c-20)" >> "$GITHUB_OUTPUT"
    - id: binary
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tflogdiff
        key: tflogdiff-binary-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.binary.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/tflogdiff"
    - if: steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tflogdiff
        key: ${{ steps.binary.outputs.cache-primary-key }}
    - id: baseline
      uses: actions/cache/restore@v4
      with:
        path: .tflogdiff/baseline
        key: tflogdiff-baseline-${{ inputs.name }}@${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tflogdiff-baseline-${{ inputs.name }}@
    - shell: bash
      run: PATH="$RUNNER_TEMP/tflogdiff/bin:$PATH" bash "$GITHUB_ACTION_PATH/docs/recipes/gate.sh"
      env:
        STACKS: ${{ inputs.stacks }}
        STACK_COMMAND: ${{ inputs.command }}
        FAIL_ON: ${{ inputs.fail-on }}
        JOBS: ${{ inputs.jobs }}
        SAVE: ${{ github.event_name == 'push' && github.ref_name == github.event.repository.default_branch }}
        PULL_REQUEST: ${{ inputs.comment == 'true' && github.event.pull_request.html_url || '' }}
        GH_TOKEN: ${{ github.token }}
    - if: ${{ !cancelled() && github.event_name == 'push' && github.ref_name == github.event.repository.default_branch }}
      uses: actions/cache/save@v4
      with:
        path: .tflogdiff/baseline
        key: ${{ steps.baseline.outputs.cache-primary-key }}
