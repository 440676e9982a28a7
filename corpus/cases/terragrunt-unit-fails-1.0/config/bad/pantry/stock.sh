if [ "$1" = "cold/dairy" ]; then echo "supplier rejected the order" >&2; exit 23; fi
echo "stocked $1"
