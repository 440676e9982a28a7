# Runs the scenarios in tflogdiff.toml, and shows what differs in the merge request's test report.
# Set the CI/CD variable TFLOGDIFF_GIT to the URL that you install from, and TFLOGDIFF_REF to a tag or a commit.
terraform-behaviour:
  # With a release's tag, nothing is compiled, so any image with glibc, git, curl and unzip will do.
  image: rust:1
  variables:
    TERRAFORM_VERSION: "1.13.5"
  script:
    - curl -fsSLo /tmp/terraform.zip "https://releases.hashicorp.com/terraform/${TERRAFORM_VERSION}/terraform_${TERRAFORM_VERSION}_linux_amd64.zip"
    - unzip -q /tmp/terraform.zip terraform -d /usr/local/bin
    - git clone --quiet --filter=blob:none --no-checkout "$TFLOGDIFF_GIT" /tmp/tflogdiff
    - git -C /tmp/tflogdiff checkout --quiet "${TFLOGDIFF_REF:-HEAD}"
    - sh /tmp/tflogdiff/packaging/install-pinned.sh "$TFLOGDIFF_GIT" "$(git -C /tmp/tflogdiff rev-parse HEAD)" /usr/local
    - tflogdiff snapshot test -o tflogdiff.xml
  artifacts:
    when: always
    reports:
      junit: tflogdiff.xml
