package models

// Order is the model of the README.
type Order struct {
	ID   int64  `gorm:"primaryKey;autoIncrement:false" seq:"seq1"`
	No   string `gorm:"size:32;uniqueIndex" seq:"seq1,string,code=001"`
	Note string
}
