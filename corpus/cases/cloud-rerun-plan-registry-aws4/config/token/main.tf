variable "name" { type = string }
variable "registry" { type = string }

resource "aws_secretsmanager_secret" "this" {
  name                    = "atlas/${var.name}"
  recovery_window_in_days = 0
}

resource "aws_secretsmanager_secret_version" "this" {
  secret_id     = aws_secretsmanager_secret.this.id
  secret_string = jsonencode({ registry = var.registry, token = "not-a-real-token" })
}

output "arn" {
  value = aws_secretsmanager_secret.this.arn
}
