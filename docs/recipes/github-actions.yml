# Runs the scenarios in tflogdiff.toml on each pull request, and shows what differs in the job summary.
name: terraform behaviour

on: pull_request

permissions:
  contents: read

jobs:
  snapshots:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # Set the repository variable TFLOGDIFF_GIT to the URL that you install from.
      - run: cargo install --locked --git "$TFLOGDIFF_GIT" tflogdiff
        env:
          TFLOGDIFF_GIT: ${{ vars.TFLOGDIFF_GIT }}
      - run: tflogdiff snapshot test --format markdown >> "$GITHUB_STEP_SUMMARY"
