//go:build torture

package torture

import (
	"encoding/json"
	"log"
	"os"
	"testing"
)

// TestMain lets the tests run this binary again as their child processes.
func TestMain(m *testing.M) {
	switch {
	case os.Getenv(jobEnv) != "":
		var j job
		if err := json.Unmarshal([]byte(os.Getenv(jobEnv)), &j); err != nil {
			log.Fatal(err)
		}
		if err := serve(j); err != nil {
			log.Fatalf("worker %d: %v", j.ID, err)
		}
	case os.Getenv(ownerEnv) != "":
		ownServer()
	default:
		m.Run()
	}
}
