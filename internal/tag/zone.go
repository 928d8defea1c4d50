package tag

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/seqplugin/seqplugin/internal/bounded"
)

var zones = bounded.Map[string, *time.Location]{Limit: cacheSize}

// LoadZone returns the time zone of that name, or nil for an empty name.
func LoadZone(name string) (*time.Location, error) {
	if len(name) > MaxValue {
		return nil, fmt.Errorf("the zone has %d bytes, and %d is the limit; use a name such as Asia/Tokyo", len(name), MaxValue)
	}
	name = strings.TrimSpace(name)
	if name == "" {
		return nil, nil
	}
	if zone, ok := zones.Get(name); ok {
		return zone, nil
	}
	if name == "Local" || strings.EqualFold(path.Base(name), "localtime") {
		return nil, fmt.Errorf("zone %q differs from one machine to the next; use a name such as Asia/Tokyo", name)
	}
	name = strings.Clone(name) // it may be a slice of a much longer string
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("zone %q is unknown; use a name such as Asia/Tokyo "+
			"(import time/tzdata on a machine without zone files)", name)
	}
	zones.Put(name, zone)
	return zone, nil
}
