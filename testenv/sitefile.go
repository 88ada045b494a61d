package testenv

import (
	"encoding/xml"
	"os"
	"path/filepath"
)

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

// writeSite writes one of Hadoop's files of settings.
func writeSite(dir, name string, properties []property) error {
	text, err := xml.MarshalIndent(struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
	}{Properties: properties}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), text, 0o644)
}
