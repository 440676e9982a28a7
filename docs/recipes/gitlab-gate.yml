# Saves a baseline on each push to the default branch, and compares merge requests and scheduled runs with it.
# Set the CI/CD variable TFLOGDIFF_GIT to the URL that you install from. For a comment, set COMMENT_TOKEN too.
terraform-gate:
  image: rust:1
  variables:
    TERRAFORM_VERSION: "1.13.5"
    STACKS: stacks/*
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: { FAIL_ON: "error,replace,delete" }
    - if: $CI_PIPELINE_SOURCE == "schedule"
      variables: { FAIL_ON: "error,drift,create,update,replace,delete" }
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: { SAVE: "true" }
  script:
    - curl -fsSLo /tmp/terraform.zip "https://releases.hashicorp.com/terraform/${TERRAFORM_VERSION}/terraform_${TERRAFORM_VERSION}_linux_amd64.zip"
    - unzip -q /tmp/terraform.zip terraform -d /usr/local/bin
    - git clone --depth 1 "$TFLOGDIFF_GIT" /tmp/tflogdiff
    - cargo install --locked --path /tmp/tflogdiff
    - /tmp/tflogdiff/docs/recipes/gate.sh
  artifacts:
    when: always
    paths: [.tflogdiff/baseline, .tflogdiff/summary.md]
    reports:
      junit: .tflogdiff/junit.xml
