dependency "pantry" {
  config_path = "../pantry"
}

inputs = {
  upstream = dependency.pantry.outputs.tally
}
