data "aws_caller_identity" "me" {}

resource "aws_ecr_repository" "image" {
  for_each             = toset(["atlas/tiles", "atlas/geo.coder", "atlas/router"])
  name                 = each.key
  image_tag_mutability = "IMMUTABLE"
}

module "token" {
  source   = "./token"
  for_each = toset(["ci/push", "ci/pull"])
  name     = each.key
  registry = aws_ecr_repository.image["atlas/geo.coder"].repository_url
}

output "tokens" {
  value = { for k, m in module.token : k => m.arn }
}

output "account" {
  value = data.aws_caller_identity.me.account_id
}
