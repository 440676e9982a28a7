variable "text" {}

resource "local_file" "timetable" {
  filename = "timetable.txt"
  content  = "${var.text}"
}

output "digest" {
  value = "${local_file.timetable.id}"
}
