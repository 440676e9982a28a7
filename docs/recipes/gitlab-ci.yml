# Runs the scenarios in tflogdiff.toml, and shows what differs in the merge request's test report.
# Set the CI/CD variable TFLOGDIFF_GIT to the URL that you install from.
terraform-behaviour:
  image: rust:1
  variables:
    TERRAFORM_VERSION: "1.13.5"
  script:
    - curl -fsSLo /tmp/terraform.zip "https://releases.hashicorp.com/terraform/${TERRAFORM_VERSION}/terraform_${TERRAFORM_VERSION}_linux_amd64.zip"
    - unzip -q /tmp/terraform.zip terraform -d /usr/local/bin
    - cargo install --locked --git "$TFLOGDIFF_GIT" tflogdiff
    - tflogdiff snapshot test -o tflogdiff.xml
  artifacts:
    when: always
    reports:
      junit: tflogdiff.xml
