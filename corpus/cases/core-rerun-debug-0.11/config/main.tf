variable "piers" {
  default = ["north", "old.town", "isle/b"]
}

resource "random_pet" "vessel" {
  count = 3
}

resource "null_resource" "crossing" {
  count = 3

  triggers {
    pier   = "${element(var.piers, count.index)}"
    vessel = "${element(random_pet.vessel.*.id, count.index)}"
  }

  provisioner "local-exec" {
    command = "echo ${element(random_pet.vessel.*.id, count.index)} leaves"
  }
}

module "board" {
  source = "./board"
  text   = "${join(",", null_resource.crossing.*.id)}"
}

output "board" {
  value = "${module.board.digest}"
}
