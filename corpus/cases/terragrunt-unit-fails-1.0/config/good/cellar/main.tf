variable "upstream" {
  type    = string
  default = "none"
}

resource "terraform_data" "shelf" {
  for_each = toset(["dry.goods", "cold/dairy"])
  input    = "cellar:${each.key}:${var.upstream}"

  provisioner "local-exec" {
    command = "sh stock.sh ${each.key}"
  }
}

resource "terraform_data" "cellar_tally" {
  input = [for s in terraform_data.shelf : s.id]
}

output "tally" {
  value = terraform_data.cellar_tally.id
}
