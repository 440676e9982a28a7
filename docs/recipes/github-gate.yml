# Compares each pull request with its base, and each night's plans with a baseline. Copy it to
# .github/workflows/gate.yml, and run it once by hand to save the first baseline. To save one after
# each apply, add this job to the workflow that applies:
#
#   baseline:
#     needs: apply
#     uses: ./.github/workflows/gate.yml
#     secrets: inherit
#     permissions: { contents: read, pull-requests: write }
name: terraform gate

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    # Saves take turns, so that the newest baseline is the last to be written.
    concurrency: terraform-gate-${{ github.event_name == 'schedule' && 'night' || github.ref }}
    steps:
      - uses: actions/checkout@v4
        with:
          # Otherwise the plan could read the token in .git/config.
          persist-credentials: false
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # Replace OWNER with the account that holds your copy of tflogdiff.
      - uses: OWNER/tflogdiff@main
        with:
          stacks: stacks/*
          fail-on: ${{ github.event_name == 'schedule' && 'error,drift,create,update,replace,delete' || 'error,replace,delete' }}
          save: ${{ github.event_name != 'pull_request' && github.event_name != 'schedule' }}
