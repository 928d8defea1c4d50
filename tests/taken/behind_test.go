package taken

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seqplugin/seqplugin"
	"github.com/seqplugin/seqplugin/tests/testkit/apptest"
)

func TestADeployThatChangesTheTagRepeatsNoNumber(t *testing.T) {
	const dated = "bill,date=IssuedAt,format={yyyy}{MM}-{seq}"
	for name, c := range map[string]struct{ before, after, next string }{
		"a first scope":     {"bill,format=I-{seq:3}", "bill,format=I-{seq:3},scope=TenantID", "I-004"},
		"a second scope":    {"bill,format=I-{seq:3},scope=TenantID", "bill,format=I-{seq:3},scope=TenantID+Branch", "I-004"},
		"no scope":          {"bill,format=I-{seq:3},scope=TenantID", "bill,format=I-{seq:3}", "I-004"},
		"reordered scopes":  {"bill,format=I-{seq:3},scope=TenantID+Branch", "bill,format=I-{seq:3},scope=Branch+TenantID", "I-004"},
		"a first period":    {dated, dated + ",reset=yearly", "202602-4"},
		"yearly to monthly": {dated + ",reset=yearly", dated + ",reset=monthly", "202602-4"},
		"a fiscal year":     {dated + ",reset=yearly", dated + ",reset=yearly,fiscal=4", "202602-4"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachShop(t, func(_ *testing.T, s *shop) {
				s.deploy(c.before).Create([]*Bill{s.bill(), s.bill(), s.bill()})
				s.deploy(c.after).requireNext(c.next)
			})
		})
	}
}

func TestAnIntegerUnderAUniqueKeyGoesOnWhenItsScopesAreReordered(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		for _, gapless := range []bool{true, false} {
			s := newShop(t, a, gapless, true)
			s.deploy("bill,scope=TenantID+Branch").requireNext("1", "2", "3")
			s.deploy("bill,scope=Branch+TenantID").requireNext("4")
		}
	})
}

func TestATenantChangesThePeriodAndBack(t *testing.T) {
	onEachShop(t, func(t *testing.T, s *shop) {
		s.deploy("bill,format=.Format,reset=.Period,scope=TenantID")
		for i, period := range []string{"yearly", "yearly", "monthly", "monthly", "yearly", "", "monthly"} {
			bill := s.bill()
			bill.Format, bill.Period = "{yyyy}{MM}-{seq:3}", period
			want := fmt.Sprintf("202612-%03d", i+1)
			if i%2 == 0 {
				counters := s.Counters()
				require.Equal(t, want, s.PeekAt(s.DB, bill, "No"))
				require.Equal(t, counters, s.Counters(), "Peek moves nothing")
			}
			s.requireGets(bill, want)
		}
	})
}

func TestARenamedSequenceIsRolledBack(t *testing.T) {
	onEachShop(t, func(_ *testing.T, s *shop) {
		s.deploy("old,format=I-{seq:3}").requireNext("I-001", "I-002", "I-003")
		s.deploy("new,format=I-{seq:3}").requireNext("I-004", "I-005")
		s.deploy("old,format=I-{seq:3}").requireNext("I-006")
	})
}

func TestAnotherAlphabetOrFormatPassesTheStringsOfTheOldOne(t *testing.T) {
	for name, c := range map[string]struct{ before, after, old string }{
		"base32":           {"bill,format=I-{seq:3}", "bill,format=I-{seq:3},alphabet=base32", "I-010"},
		"a shorter prefix": {"bill,format=A1{seq}", "bill,format=A{seq}", "A19"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachShop(t, func(t *testing.T, s *shop) {
				var numbers []string
				for _, tag := range []string{c.before, c.after, c.after} {
					s.deploy(tag)
					for range 3 {
						bills := []*Bill{s.bill(), s.bill(), s.bill(), s.bill()}
						s.Create(bills)
						for _, bill := range bills {
							numbers = append(numbers, *bill.No)
						}
					}
				}
				require.Contains(t, numbers, c.old)
				apptest.RequireDistinct(t, numbers)
			})
		})
	}
}

func TestASecondModelWithStoredNumbersJoinsASequence(t *testing.T) {
	onEachShop(t, func(_ *testing.T, s *shop) {
		s.Define(seqplugin.Sequence{Name: "bill", Max: 999, Step: 1})
		s.store("I-001", "I-002", "I-003")
		s.deploy("bill,format=I-{seq:3}").requireNext("I-004")
	})
}

func TestACountersRowIsDeletedOrLowered(t *testing.T) {
	for _, damage := range []string{"DELETE FROM t_sequence WHERE name <> 'bill'", "UPDATE t_sequence SET value = 1"} {
		t.Run(damage, func(t *testing.T) {
			onEachShop(t, func(_ *testing.T, s *shop) {
				const tag = "bill,format=I-{yyyy}-{seq:3},reset=yearly"
				s.deploy(tag).requireNext("I-2026-001", "I-2026-002", "I-2026-003")
				s.Exec(damage)
				s.deploy(tag).requireNext("I-2026-004")
				s.Exec(damage)
				s.requireAfterOneRetryAtMost("I-2026-005")
			})
		})
	}
}

func (s *shop) requireAfterOneRetryAtMost(want string) {
	s.T.Helper()
	bill := s.bill()
	if err := s.DB.Create(bill).Error; err != nil {
		apptest.RequireError(s.T, err, seqplugin.ErrRegressed)
		s.Create(bill)
	}
	require.Equal(s.T, want, bill.number())
}

func TestNumbersThatAreStoredAfterSetupArePassed(t *testing.T) {
	for tag, numbers := range map[string][]string{
		"bill,format=I-{seq:3},scope=TenantID":                {"I-001", "I-417", "I-418"},
		"bill,format={seq}/x":                                 {"9/x", "10/x", "11/x"},
		"bill,string,code=001":                                {"2026122500100000001", "2026122500100000002", "2026122500100000003"},
		"bill,format={seq:2}{check:luhn}":                     {"018", "026", "034"},
		"bill,format=%_'{seq:2+}":                             {"%_'99", "%_'100", "%_'101"},
		"order_code,format={seq:8},alphabet=base32,scramble,": {"0VFF8HZJ", ""},
	} {
		t.Run(tag, func(t *testing.T) {
			onEachShop(t, func(t *testing.T, s *shop) {
				stored, want := numbers[:len(numbers)-1], numbers[len(numbers)-1]
				s.deploy(tag).store(stored...)
				peeked := s.PeekAt(s.DB, s.bill(), "No")
				require.NotContains(t, stored, peeked)
				if want != "" {
					require.Equal(t, want, peeked)
				}
				s.deploy(tag).requireNext(peeked)
			})
		})
	}
}

func TestManyStoredNumbersArePassed(t *testing.T) {
	const stored = 5200 // more than one statement returns
	for _, tag := range []string{"bill,format=I-{seq:5}", "bill,format=I-{seq}", "bill,format={seq:8},alphabet=base32,scramble"} {
		apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
			s := newShop(t, a, true, true).deploy(tag)
			bills := make([]*Bill, stored)
			for i := range bills {
				bills[i] = s.bill()
			}
			require.NoError(t, s.DB.Select("ID", "TenantID").CreateInBatches(bills, 1300).Error)
			for i, value := range []int{0, 5} {
				s.Exec("UPDATE t_sequence SET value = ? WHERE name = 'bill'", value)
				s.Create(s.bill())
				require.EqualValues(t, stored+i+1, s.Row("bill").Value, tag)
			}
		})
	}
}

func TestATypedNumberIsPassedAndOpensNoGap(t *testing.T) {
	onEachShop(t, func(_ *testing.T, s *shop) {
		s.deploy("bill,format=K-{seq:5},scope=TenantID").requireNext("K-00001")
		require.NoError(s.T, s.DB.Clauses(seqplugin.AllowPreset()).Create([]*Bill{s.typed("K-00003"), s.typed("K-00900")}).Error)
		if s.gapless {
			s.requireNext("K-00002", "K-00004", "K-00005")
		} else {
			s.requireNext("K-00002", "K-00901")
		}
	})
}

func TestANumberThatACallbackPutsInPlaceOfAGeneratedOneIsPassed(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, false, false).deploy("bill,format=K-{seq:5}")
		typed := s.bill()
		require.NoError(t, s.DB.Callback().Create().Before("gorm:create").Register("test:type", func(db *gorm.DB) {
			if _, isBatch := db.Statement.Dest.([]*Bill); isBatch {
				*typed.No = "K-00003"
			}
		}))
		s.Create([]*Bill{s.bill(), typed})
		s.requireNext("K-00004")
	})
}

func TestAnImportIsSeenBeforeItCommits(t *testing.T) {
	onEachShop(t, func(t *testing.T, s *shop) {
		s.deploy("bill,format=K-{seq:5},scope=TenantID")
		beside, after := s.bill(), s.bill()
		require.NoError(t, s.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Clauses(seqplugin.AllowPreset()).Create(s.typed("K-00001")).Error)
			require.NoError(t, tx.Clauses(seqplugin.AllowPreset()).Create([]*Bill{beside, s.typed("K-00002")}).Error)
			require.NoError(t, tx.Clauses(seqplugin.AllowPreset()).Create([]*Bill{s.typed("K-00004"), s.typed("K-00006")}).Error)
			require.NoError(t, tx.Create(s.bill()).Error)
			return tx.Create(after).Error
		}))
		require.Equal(t, "K-00003", *beside.No)
		require.Greater(t, *after.No, "K-00006")
		s.requireNoRepeat()
	})
}

func TestATypedNumberIsKeptInMindUntilItCommits(t *testing.T) {
	s := newShop(t, apptest.OnServer(t), false, false).deploy(scopedTag)
	require.NoError(t, s.DB.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Create(s.typed("I-003")).Error)
		return s.DB.Create(s.bill()).Error // on another connection
	}))
	s.requireNext("I-002", "I-004")
}

func TestTwoKindsOfPeriodInOneTransactionRepeatNoString(t *testing.T) {
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		s.deploy("bill,format=.Format,reset=.Period,scope=TenantID")
		bill := func(period string) *Bill {
			bill := s.bill()
			bill.Format, bill.Period = "{yyyy}{MM}{dd}-{seq:3}", period
			return bill
		}
		require.NoError(t, s.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Create([]*Bill{bill("yearly"), bill("monthly")}).Error)
			return tx.Create(bill("daily")).Error
		}))
		s.requireNoRepeat()
	})
}

func TestCodesAreFoundBeyondTheGapOfARestart(t *testing.T) {
	const tag = "bill,format={seq:8},alphabet=base32,scramble,step=1000"
	s := newShop(t, apptest.OnServer(t), false, false)
	s.deploy(tag).Create(s.bill())
	s.deploy(tag).Create(s.bill())
	s.Exec("UPDATE t_sequence SET value = 1 WHERE name = 'bill'")
	s.deploy(tag).Create(s.bill())
	bills := make([]*Bill, 1001)
	for i := range bills {
		bills[i] = s.bill()
	}
	s.Create(bills)
	s.requireNoRepeat()
}

func TestStrayNumbersAtTheEndDoNotUseACounterUp(t *testing.T) {
	onEachShop(t, func(_ *testing.T, s *shop) {
		s.deploy(scopedTag).store("I-005", "I-998", "I-999")
		s.requireNext("I-006")
	})
}

func TestSetNextRefusesANumberThatARecordHolds(t *testing.T) {
	onEachShop(t, func(t *testing.T, s *shop) {
		s.deploy("bill,format=I-{yyyy}-{seq:3},reset=yearly").store("I-2026-001", "I-2026-002", "I-2026-003", "I-2026-009")
		apptest.RequireError(t, s.Seq.SetNext(s.DB, s.bill(), "No", 2), seqplugin.ErrRegressed, "a record holds")
		require.NoError(t, s.Seq.SetNext(s.DB, s.bill(), "No", 7))
		s.requireNext("I-2026-007", "I-2026-008", "I-2026-010")
	})
}

func TestAStructIsSavedAfterItsAssignRolledBack(t *testing.T) {
	onEachShop(t, func(t *testing.T, s *shop) {
		s.deploy("bill,format=I-{seq:3},manual")
		first, second := s.bill(), s.bill()
		s.Create([]*Bill{first, second})
		require.ErrorIs(t, s.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, s.Seq.Assign(tx, first))
			return apptest.ErrRollBack
		}), apptest.ErrRollBack)
		require.NoError(t, s.DB.Save(first).Error)

		require.NoError(t, s.Seq.Assign(s.DB, second))
		require.Equal(t, []string{"I-001", "I-002"}, []string{*first.No, *second.No})
	})
}

func TestANumberThatIsStoredLaterCostsOneFailedCall(t *testing.T) {
	for name, call := range map[string]func(*shop, *Bill) error{
		"Create": func(s *shop, b *Bill) error { return s.DB.Create(b).Error },
		"in a transaction": func(s *shop, b *Bill) error {
			return s.DB.Transaction(func(tx *gorm.DB) error { return tx.Create(b).Error })
		},
		"an upsert": func(s *shop, b *Bill) error { return s.DB.Save([]*Bill{b}).Error },
		"Assign": func(s *shop, b *Bill) error {
			require.NoError(s.T, s.DB.Omit("No").Save(b).Error)
			return s.Seq.Assign(s.DB, b)
		},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
				for _, gapless := range []bool{true, false} {
					s := newShop(t, a, gapless, true).deploy("bill,format=I-{seq:3},scope=TenantID")
					s.requireNext("I-001")
					s.store("I-002", "I-003")
					bill := s.bill()
					apptest.RequireError(t, call(s, bill), seqplugin.ErrRegressed, "Bill.No", "try again")
					require.NoError(t, call(s, bill))
					require.Equal(t, "I-004", *bill.No)
				}
			})
		})
	}
}

func TestEachTextThatACounterPrintsIsAskedAbout(t *testing.T) {
	onEachShop(t, func(_ *testing.T, s *shop) {
		s.deploy("bill,format={.Branch}-{seq:3}").store("y-002")
		s.requireNext("x-001")
		other := s.bill()
		other.Branch = "y"
		s.requireGets(other, "y-003")
	})
}

func TestAssignAsksAboutTheStoredRecordsValuesInAUniqueKey(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, true).deploy("bill,format=I-{seq:3},manual")
		s.store("I-001", "I-002")
		draft := s.bill()
		s.Create(draft)
		onlyTheKey := Bill{ID: draft.ID}
		require.NoError(t, s.Seq.Assign(s.DB, &onlyTheKey))
		require.Equal(t, Bill{ID: draft.ID, No: apptest.Ptr("I-003")}, onlyTheKey)
	})
}

func TestOneScopesManyStoredNumbersHideNoneOfAnotherInTheBatch(t *testing.T) {
	const stored = 5200 // more than one statement returns
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		s.Exec("CREATE UNIQUE INDEX bill_no ON bills (tenant_id, no)")
		s.deploy("bill,format=I-{seq:5},scope=TenantID")
		var old []*Bill
		for _, n := range append(apptest.Span(1, stored), 1) {
			old = append(old, s.typed(fmt.Sprintf("I-%05d", n)))
		}
		batch := []*Bill{s.bill(), s.bill(), s.bill()}
		old[stored].TenantID, batch[1].TenantID, batch[2].TenantID = 8, 8, 9
		require.NoError(t, s.WithoutPlugin().Select("ID", "TenantID", "No").CreateInBatches(old, 300).Error)

		s.Create(batch)
		require.Equal(t, []string{"I-05201", "I-00002", "I-00001"}, []string{*batch[0].No, *batch[1].No, *batch[2].No})
	})
}

func TestABatchThatMeetsATypedNumberAtTheEndOfItsFormatIsExhausted(t *testing.T) {
	type Slip struct {
		ID      int64
		Counter int64  `seq:"slip,gapless"`
		No      string `gorm:"size:20;uniqueIndex" seq:".Counter,format=S-{seq:1}"`
	}
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		a.Migrate(&Slip{}).Create(&Slip{No: "S-9"})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		a.Create(&Slip{})
		require.ErrorIs(t, a.DB.WithContext(ctx).Create(make([]Slip, 10)).Error, seqplugin.ErrExhausted)
	})
}

func TestANumberThatIsTypedAfterItsCreateRolledBackIsPassed(t *testing.T) {
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		s.deploy("bill,format=K-{seq:5}").requireNext("K-00001")
		require.ErrorIs(t, s.DB.Transaction(func(tx *gorm.DB) error {
			return cmp.Or(tx.Create(s.bill()).Error, apptest.ErrRollBack)
		}), apptest.ErrRollBack)
		next := s.bill()
		require.NoError(t, s.DB.Transaction(func(tx *gorm.DB) error {
			return cmp.Or(tx.Clauses(seqplugin.AllowPreset()).Create(s.typed("K-00002")).Error, tx.Create(next).Error)
		}))
		require.Equal(t, "K-00003", next.number())
	})
}

func TestACollisionWithAnEditThatRollsBackLeavesNoGap(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, true).deploy("bill,format=K-{seq:5}")
		s.requireNext("K-00001")
		err := s.DB.Transaction(func(tx *gorm.DB) error {
			require.NoError(t, tx.Model(&Bill{ID: 1}).Update("No", "K-00002").Error)
			return tx.Create(s.bill()).Error
		})
		require.ErrorIs(t, err, seqplugin.ErrRegressed)
		s.requireNext("K-00002")
	})
}

func TestALargeBatchOfCodesForManyTenantsPassesThoseThatAreStored(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, true).deploy("bill,format=B{seq:8},alphabet=base20,scramble")
		batch := func() (bills []*Bill) {
			for i := range 1000 {
				bills = append(bills, s.bill())
				bills[i].TenantID = int64(1 + i%100)
			}
			return bills
		}
		first := batch()
		s.Create(first)

		// The second stray is in the way only once the first has moved each later record on by one number.
		s.Exec("DELETE FROM bills WHERE id NOT IN (?, ?)", first[100].ID, first[502].ID)
		s.Exec("UPDATE bills SET tenant_id = ? WHERE id = ?", first[501].TenantID, first[502].ID)
		s.Exec("UPDATE t_sequence SET value = 1 WHERE name = 'bill'")
		again := batch()[1:]
		s.Create(again)
		require.Equal(t, first[1].number(), again[0].number())
		require.EqualValues(t, 1002, s.Row("bill").Value)
	})
}

func TestAnUpsertThatReordersItsCodesPassesThoseThatAreStored(t *testing.T) {
	const tag = "bill,format={.Branch}-{seq:8},alphabet=base20,scramble"
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		stored := s.bill()
		stored.Branch = "y"
		s.deploy(tag).Create([]*Bill{stored, s.bill()})
		s.Exec("UPDATE t_sequence SET value = 1 WHERE name = 'bill'")
		stored.No = nil
		require.NoError(t, s.deploy(tag).DB.Save([]*Bill{stored, s.bill()}).Error)
		s.requireNoRepeat()
	})
}

func TestALargeUpsertOfCodesForManyTenantsStaysWithinTheLimitOnParameters(t *testing.T) {
	apptest.OnEachEngine(t, func(t *testing.T, a *apptest.App) {
		s := newShop(t, a, true, true).deploy("bill,format=B{seq:8},alphabet=base20,scramble")
		var bills []*Bill
		for i := range 700 {
			bills = append(bills, s.bill())
			bills[i].TenantID = int64(1 + i%100)
		}
		require.NoError(t, s.DB.Save(bills).Error)
		require.EqualValues(t, 700, s.Row("bill").Value)
	})
}

func TestAFiscalYearIsAddedToAYearlyCounter(t *testing.T) {
	onEachGaplessShop(t, func(t *testing.T, s *shop) {
		s.deploy("bill,format=INV-{yyyy}-{seq:3},reset=yearly,date=IssuedAt").requireNext("INV-2026-001", "INV-2026-002")
		s.deploy("bill,format=FY{fy}-{seq:3},was=INV-{yyyy}-{seq:3},reset=yearly,fiscal=4,date=IssuedAt")
		inMay := s.bill()
		inMay.IssuedAt = february.AddDate(0, 3, 0)
		s.requireGets(inMay, "FY2026-003")
		apptest.RequireAllOK(t, s.Audit(s.DB, &Bill{}))
	})
}
