package operator

import (
	"bailinghub/core/fault"
	"bailinghub/core/scope"
)

// remedy is an operation on the things with these names.
func remedy(operation string, names ...string) fault.Advice {
	advice := fault.Advise(operation)
	for _, name := range names {
		advice.Args = append(advice.Args, fault.Name(name))
	}
	return advice
}

// writeOff names a damaged conversation by its folder if its id is lost too.
func writeOff(id, folder string) fault.Advice {
	if id == "" {
		return remedy(fault.WriteOffFolder, folder)
	}
	return remedy(fault.WriteOff, id)
}

// withRemedy turns advice meant for a host into an operator's.
func withRemedy(id, folder string, err error) error {
	failure := fault.From(err)
	abandon := remedy(fault.Abandon, id)
	switch {
	case failure.Code == fault.StorageCorrupt:
		return failure.Next(fault.RestoreOrWriteOff, writeOff(id, folder))
	case fault.Is(err, fault.StorageUnsafe, fault.StorageError):
		return failure.Next(fault.FindTheFile)
	case fault.Is(err, fault.BindingChanged, fault.Undeliverable, fault.ScopeLost):
		return failure.Next(fault.AbandonKeepingText, abandon)
	case failure.Code == fault.Undelivered:
		return failure.Next("Repeat the same command later.")
	case scope.IsRejection(err):
		return failure.Next(fault.RestoreOrAbandon, remedy(fault.RestoreScope, id), abandon)
	}
	return err
}
