package tests

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
)

// basket has many items, and label belongs to one.
type (
	basket[T keyStyle] struct {
		ID    int64   `seq:"basket"`
		Email *string `gorm:"size:32;unique"`
		Items []T     `gorm:"foreignKey:BasketID;constraint:fk_basket,"`
	}
	label[T keyStyle] struct {
		ID     int64 `seq:"label"`
		ItemID int64
		Item   *T `gorm:"constraint:fk_item,"`
	}
)

func (basket[T]) TableName() string { return "baskets" }
func (label[T]) TableName() string  { return "labels" }

func TestAssociationsKeepTheRule(t *testing.T) {
	onEachPath(t, associationPaths[autoItem], associationPaths[plainItem])
}

func associationPaths[T keyStyle](p paths) {
	run := func(name string, test func(*testing.T, *app)) {
		p.run(name, func(t *testing.T, a *app) { test(t, a.migrate(&basket[T]{}, new(T), &label[T]{})) })
	}
	first, second := ptr[int64](1), ptr[int64](2)

	run("new children", func(_ *testing.T, a *app) {
		baskets := []basket[T]{{Items: make([]T, 2)}, {Items: make([]T, 1)}}
		a.create(&baskets)
		requireItems(a, append(baskets[0].Items, baskets[1].Items...),
			item{ID: 1001, No: "N1", BasketID: first}, item{ID: 1002, No: "N2", BasketID: first}, item{ID: 1003, No: "N3", BasketID: second})
	})
	run("Append of a stored and a new child", func(t *testing.T, a *app) {
		a.seed(item{ID: 5, No: "old"})
		var parent basket[T]
		a.create(&parent)
		children := as[T](item{ID: 5}, item{})
		require.NoError(t, a.db.Model(&parent).Association("Items").Append(&children[0], &children[1]))
		requireItems(a, children, item{ID: 5, No: "old", BasketID: first}, item{ID: 1001, No: "N2", BasketID: first})
		require.Equal(t, children, parent.Items)
	})
	run("Replace", func(t *testing.T, a *app) {
		parent := basket[T]{Items: make([]T, 1)}
		a.create(&parent)
		require.NoError(t, a.db.Model(&parent).Association("Items").Replace(new(T)))
		require.Equal(t, as[T](item{ID: 1002, No: "N2", BasketID: first}), parent.Items)
		require.Equal(t, []item{{ID: 1001, No: "N1"}, item(parent.Items[0])}, a.items())
	})
	run("FullSaveAssociations", func(t *testing.T, a *app) {
		a.create(&basket[T]{Items: make([]T, 1)})
		parent := basket[T]{ID: 1, Items: as[T](item{ID: 1001, Name: "renamed"}, item{})}
		require.NoError(t, a.db.Session(&gorm.Session{FullSaveAssociations: true}).Save(&parent).Error)
		requireItems(a, parent.Items, item{ID: 1001, No: "N1", Name: "renamed", BasketID: first}, item{ID: 1002, No: "N3", BasketID: first})
	})
	run("children of a parent that hit a stored row", func(t *testing.T, a *app) {
		a.create(&basket[T]{Email: ptr("taken")})
		parent := basket[T]{Email: ptr("taken"), Items: make([]T, 1)}
		require.NoError(t, a.db.Clauses(doNothing).Create(&parent).Error)
		require.EqualValues(t, 1, parent.ID)
		requireItems(a, parent.Items, item{ID: 1001, No: "N1", BasketID: first})
	})
	run("a generated key never moves a stored child", func(t *testing.T, a *app) {
		a.create(&basket[T]{})
		stored := item{ID: 1001, No: "old", BasketID: first}
		a.seed(stored)
		thief := basket[T]{Items: make([]T, 1)}
		requireError(t, a.db.Create(&thief).Error, seqplugin.ErrRegressed, "Advance")
		require.Equal(t, []item{stored}, a.items())
		require.EqualValues(t, 1, a.count(&basket[T]{}))
	})
	run("belongs to a new, a shared and a stored record", func(t *testing.T, a *app) {
		a.seed(item{ID: 5, No: "old", Email: ptr("taken")})
		shared := new(T)
		labels := []label[T]{{Item: shared}, {Item: one[T](item{Email: ptr("taken")})}, {Item: shared}}
		a.create(&labels)
		requireItems(a, []T{*shared, *labels[1].Item}, item{ID: 1001, No: "N1"}, item{ID: 5, No: "old", Email: ptr("taken")})
		var stored []int64
		require.NoError(t, a.db.Model(&label[T]{}).Order("id").Pluck("item_id", &stored).Error)
		require.Equal(t, []int64{1001, 5, 1001}, stored)
	})
}

type (
	Author struct {
		ID      int64 `seq:"people"`
		Profile Profile
		Topics  []*Topic `gorm:"many2many:author_topics"`
		Notes   []Remark `gorm:"polymorphic:Owner"`
	}
	Profile struct {
		ID       int64 `seq:"people"`
		AuthorID int64
	}
	Topic struct {
		ID *int64 `gorm:"primaryKey;autoIncrement:false" seq:"topic"`
	}
	Remark struct {
		ID        int64 `seq:"people"`
		OwnerID   int64
		OwnerType string
	}
)

func TestHasOnePolymorphicAndManyToManyAreFilled(t *testing.T) {
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Author{}, &Profile{}, &Topic{}, &Remark{})
		shared := &Topic{}
		authors := []Author{{Topics: []*Topic{shared, {}}, Notes: make([]Remark, 1)}, {Topics: []*Topic{shared}, Notes: make([]Remark, 1)}}
		authors[0].Profile.AuthorID, authors[1].Profile.AuthorID = -1, -1 // GORM skips a has-one that is all zero
		a.create(&authors)
		require.Equal(t, Author{1, Profile{3, 1}, []*Topic{{ptr[int64](1)}, {ptr[int64](2)}}, []Remark{{5, 1, "authors"}}}, authors[0])

		var stored []Author
		require.NoError(t, a.db.Preload("Profile").Preload("Topics").Preload("Notes").Order("id").Find(&stored).Error)
		require.Equal(t, authors, stored)
	})
}

func TestJoinTableIsNeverFilled(t *testing.T) {
	type Genre struct {
		ID int64 `gorm:"primaryKey;autoIncrement:false" seq:"genre"`
	}
	type Film struct {
		ID     int64   `seq:"film"`
		Genres []Genre `gorm:"many2many:film_genres"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Film{}, &Genre{}).exec("INSERT INTO genres VALUES (0)")
		require.NoError(t, a.db.Omit("Genres.*").Create(&Film{Genres: []Genre{{}}}).Error)
		var linked []int64
		require.NoError(t, a.db.Table("film_genres").Pluck("genre_id", &linked).Error)
		require.Equal(t, []int64{0}, linked)
	})
}

type (
	Shipment struct {
		ID     int64 `seq:"shipment"`
		Boxes  []Box
		Refuse bool `gorm:"-"`
	}
	Box struct {
		ID         int64 `gorm:"column:BoxID;primaryKey"`
		ShipmentID int64
		Position   int `seq:"box,scope=ShipmentID"`
	}
)

func (s *Shipment) AfterCreate(*gorm.DB) error {
	if s.Refuse {
		return errAfterCreate
	}
	return nil
}

func TestRetriedParentKeepsTheKeyThatItsChildrenCountedIn(t *testing.T) {
	a := serverApp(t).migrate(&Shipment{}, &Box{})
	shipment := Shipment{Boxes: make([]Box, 2), Refuse: true}
	require.ErrorIs(t, a.db.Create(&shipment).Error, errAfterCreate)
	shipment.Refuse = false
	a.create(&shipment)
	a.create(&Box{ShipmentID: shipment.ID})
	var positions []int
	require.NoError(t, a.db.Model(&Box{}).Order("position").Pluck("position", &positions).Error)
	require.Equal(t, []int{1, 2, 3}, positions)
}

func TestLinkingByIDAloneWorksForAStoredScopedRecord(t *testing.T) {
	type Project struct {
		ID       int64
		TenantID int64
		No       int64 `seq:"project,scope=TenantID,gapless"`
	}
	type Team struct {
		ID       int64
		Projects []Project `gorm:"many2many:team_projects"`
	}
	onEachEngine(t, func(t *testing.T, a *app) {
		a.migrate(&Team{}, &Project{}).create(&Project{ID: 5, TenantID: 7})
		a.create(&Team{ID: 1})
		requireError(t, a.db.Model(&Team{ID: 1}).Association("Projects").Append(&Project{ID: 6}), nil, "Project.No", "TenantID")
		require.NoError(t, a.db.Model(&Team{ID: 1}).Association("Projects").Append(&Project{ID: 5}))
		require.NoError(t, a.db.Model(&Team{ID: 1}).Omit("Projects.*").Association("Projects").Append(&Project{ID: 5}))
		var team Team
		require.NoError(t, a.db.Preload("Projects").Take(&team).Error)
		require.Equal(t, []Project{{5, 7, 1}}, team.Projects)
	})
}
