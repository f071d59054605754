package cli

import (
	"fmt"
	"os"
	"strings"
)

// loadEnvFile reads KEY=VALUE lines by the rules of "caddy run --envfile", whose
// parser Caddy does not export. A variable that is set already keeps its value.
func loadEnvFile(name string) error {
	text, err := readText(name)
	if err != nil {
		return err
	}
	values := map[string]string{}
	lines := strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, isPair := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		if !isPair || key == "" || strings.ContainsAny(key, " \t") || value != strings.TrimLeft(value, " \t") {
			return fmt.Errorf("line %d is not KEY=VALUE, with no space around the =", i+1)
		}
		value, _, _ = strings.Cut(value, "#")
		value = strings.TrimRight(value, " \t")
		if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
			quote := value[:1]
			for value = value[1:]; !isClosed(value, quote) && i+1 < len(lines); i++ {
				value += "\n" + lines[i+1]
			}
			value = strings.ReplaceAll(strings.TrimSuffix(value, quote), `\`+quote, quote)
		}
		values[key] = value
	}
	for key, value := range values {
		if _, isSet := os.LookupEnv(key); !isSet {
			if err := os.Setenv(key, value); err != nil {
				return fmt.Errorf("setting %q: %w", key, err)
			}
		}
	}
	return nil
}

func isClosed(value, quote string) bool {
	return strings.HasSuffix(value, quote) && !strings.HasSuffix(value, `\`+quote)
}
