// Package adoption tests how an app with stored records starts on the plugin: Setup and pertable keys.
package adoption

import (
	"testing"

	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestMain(m *testing.M) {
	apptest.Main(m,
		apptest.Job{Name: "members", Goroutines: 2, Run: createMembers},
	)
}
