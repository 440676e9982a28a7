# Compares each merge request with its base, and scheduled runs with a baseline that is saved after each apply.
# Set the CI/CD variable TFLOGDIFF_GIT to the URL that you install from, and TFLOGDIFF_REF to a tag or a commit.
# Set BASELINE_TOKEN to an access token with the scope read_api. For a comment, set COMMENT_TOKEN to one with the
# scope api; it then does for both.
terraform-gate:
  # With a release's tag, nothing is compiled, so any image with glibc, git, curl and unzip will do.
  image: rust:1
  stage: deploy
  # Name the job that applies. In a pipeline without it, the gate starts at once.
  needs:
    - { job: apply, optional: true, artifacts: false }
  resource_group: terraform-gate-$CI_COMMIT_REF_SLUG
  variables:
    TERRAFORM_VERSION: "1.13.5"
    STACKS: stacks/*
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: { FAIL_ON: "error,replace,delete" }
    - if: $CI_PIPELINE_SOURCE == "schedule"
      variables: { FAIL_ON: "error,drift,create,update,replace,delete" }
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "push"
      variables: { SAVE: "true" }
    # A pipeline that is started by hand accepts the drift only if it is given SAVE=true.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $SAVE == "true"
  script:
    - curl -fsSLo /tmp/terraform.zip "https://releases.hashicorp.com/terraform/${TERRAFORM_VERSION}/terraform_${TERRAFORM_VERSION}_linux_amd64.zip"
    - unzip -q /tmp/terraform.zip terraform -d /usr/local/bin
    - git clone --quiet --filter=blob:none --no-checkout "$TFLOGDIFF_GIT" /tmp/tflogdiff
    - git -C /tmp/tflogdiff checkout --quiet "${TFLOGDIFF_REF:-HEAD}"
    - sh /tmp/tflogdiff/packaging/install-pinned.sh "$TFLOGDIFF_GIT" "$(git -C /tmp/tflogdiff rev-parse HEAD)" /usr/local
    # A merged results pipeline has the first of these, any other merge request the second, and the rest neither.
    - export BASE="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}}"
    - /tmp/tflogdiff/docs/recipes/gate.sh
  artifacts:
    when: always
    paths: [.tflogdiff/baseline, .tflogdiff/summary.md]
    reports:
      junit: .tflogdiff/junit.xml
