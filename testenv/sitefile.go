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

// withSettings puts settings after the properties, where they win.
func withSettings(settings map[string]string, properties []property) []property {
	for name, value := range settings {
		properties = append(properties, property{name, value})
	}
	return properties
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
