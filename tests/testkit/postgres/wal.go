package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const segmentSize = 16 << 20

// LoseLog kills the server and erases its write-ahead log from a position on, as a power cut
// does to what has not reached the disk. Kill alone loses nothing that the kernel has cached.
// The server must be on its first timeline, and have written no data page since that position.
func (s *Server) LoseLog(position uint64) error {
	s.Kill()
	segments, err := filepath.Glob(s.sandbox.Path("data/pg_wal/00000001*"))
	if err != nil {
		return err
	}
	torn := fmt.Sprintf("00000001%08X%08X", position>>32, uint32(position)/segmentSize)
	for _, path := range segments {
		switch name := filepath.Base(path); {
		case name == torn:
			err = errors.Join(os.Truncate(path, int64(position%segmentSize)), os.Truncate(path, segmentSize))
		case name > torn:
			err = os.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
