package commands

import (
	"bailinghub/core/connection"
	"bailinghub/stores/credentials"
)

func connectionCommand() *command {
	return &command{name: "connection"}
}

// connections makes a new connection pool, so a command calls it once.
func (s *step) connections() (*connection.Manager, error) {
	store, err := s.store()
	if err != nil {
		return nil, err
	}
	return connection.NewManager(store, s.transport(), &credentials.Keyring{}), nil
}
