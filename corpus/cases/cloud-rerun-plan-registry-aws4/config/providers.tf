provider "aws" {
  region                      = "eu-west-1"
  max_retries                 = 2
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  s3_use_path_style           = true

  endpoints {
    ecr            = "http://127.0.0.1:4566"
    events         = "http://127.0.0.1:4566"
    iam            = "http://127.0.0.1:4566"
    kms            = "http://127.0.0.1:4566"
    route53        = "http://127.0.0.1:4566"
    s3             = "http://127.0.0.1:4566"
    s3control      = "http://127.0.0.1:4566"
    secretsmanager = "http://127.0.0.1:4566"
    sqs            = "http://127.0.0.1:4566"
    sts            = "http://127.0.0.1:4566"
  }
}
