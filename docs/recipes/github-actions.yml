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
      # Set the repository variable TFLOGDIFF_GIT to the URL that you install from, and TFLOGDIFF_REF to a tag or a commit.
      - run: |
          git clone --quiet --filter=blob:none --no-checkout "$TFLOGDIFF_GIT" /tmp/tflogdiff
          git -C /tmp/tflogdiff checkout --quiet "${TFLOGDIFF_REF:-HEAD}"
          sh /tmp/tflogdiff/packaging/install-pinned.sh "$TFLOGDIFF_GIT" "$(git -C /tmp/tflogdiff rev-parse HEAD)" ~/.local
        env:
          TFLOGDIFF_GIT: ${{ vars.TFLOGDIFF_GIT }}
          TFLOGDIFF_REF: ${{ vars.TFLOGDIFF_REF }}
      - run: tflogdiff snapshot test --format markdown >> "$GITHUB_STEP_SUMMARY"
