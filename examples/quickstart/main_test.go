package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
)

func Example() {
	orders, _ := filepath.Abs("orders")
	home, _ := os.Getwd()
	dir, err := os.MkdirTemp("", "quickstart")
	if err == nil {
		err = os.CopyFS(filepath.Join(dir, "examples", "quickstart", "orders"), os.DirFS(orders))
	}
	if err != nil || os.Chdir(dir) != nil {
		log.Fatal("no scratch folder: ", err)
	}
	main()
	main()
	days, _ := filepath.Glob("weir-out/data/orders/*")
	fmt.Println(days, os.Chdir(home), os.RemoveAll(dir))
	// Output:
	// read 8, wrote 6 to weir-out/data, rejected 2
	// read 0, wrote 0 to weir-out/data, rejected 0
	// [weir-out/data/orders/placed_day=2026-03-02 weir-out/data/orders/placed_day=2026-03-03] <nil> <nil>
}
