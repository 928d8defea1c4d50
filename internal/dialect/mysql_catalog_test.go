package dialect

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNextKeyIsFoundAnywhereAmongTheTablesOptions(t *testing.T) {
	for options, want := range map[string]string{
		") ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb4":                              "5",
		") /*!50100 TABLESPACE `it's` */ ENGINE=InnoDB AUTO_INCREMENT=5":                        "5",
		") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin AUTO_INCREMENT=5":          "5",
		") ENGINE=InnoDB COMMENT='it''s AUTO_INCREMENT=9' AUTO_INCREMENT=5":                     "5",
		") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='AUTO_INCREMENT=9' STATS_PERSISTENT=1": "",
	} {
		var got string
		ddl := "CREATE TABLE t (\n  id int COMMENT 'AUTO_INCREMENT=7'\n" + options
		if next := mysqlNextKey.FindStringSubmatch(mysqlTableOptions.FindString(ddl)); next != nil {
			got = next[1]
		}
		require.Equal(t, want, got, options)
	}
}
