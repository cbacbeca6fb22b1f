package client

import "iter"

// followed yields what next returns, giving it the revision that it returned before, until it fails.
func followed[Item any](next func(known uint64) (Item, uint64, error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for known := uint64(0); ; {
			item, revision, err := next(known)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			if known = revision; !yield(item, nil) {
				return
			}
		}
	}
}

func convertAll[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = convert(item)
	}
	return to
}

func collect[Item any](items iter.Seq2[Item, error]) ([]Item, error) {
	var all []Item
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
