echo "stocked $1"
