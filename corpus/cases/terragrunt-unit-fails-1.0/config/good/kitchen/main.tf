variable "upstream" {
  type    = string
  default = "none"
}

resource "terraform_data" "shelf" {
  for_each = toset(["dry.goods", "cold/dairy"])
  input    = "kitchen:${each.key}:${var.upstream}"

  provisioner "local-exec" {
    command = "sh stock.sh ${each.key}"
  }
}

resource "terraform_data" "kitchen_tally" {
  input = [for s in terraform_data.shelf : s.id]
}

output "tally" {
  value = terraform_data.kitchen_tally.id
}
