package sandbox

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
)

const maxSchemaDepth = 16

// publishSchema keeps the keywords that the Hub passes on, and lists the places of the others.
func publishSchema(declared object) (published object, dropped []string) {
	published = keepKeywords(declared, "", 1, &dropped)
	published["type"] = "object"
	if published["properties"] == nil {
		published["properties"] = object{}
	}
	slices.Sort(dropped)
	return published, dropped
}

func keepKeywords(declared any, path string, depth int, dropped *[]string) object {
	source, _ := declared.(object)
	kept := object{}
	child := func(place string, value any) any { return keepKeywords(value, path+place+".", depth+1, dropped) }
	for keyword, value := range source {
		if depth > maxSchemaDepth {
			*dropped = append(*dropped, path+keyword)
			continue
		}
		switch keyword {
		case "type", "required", "description", "enum", "const", "nullable", "format", "pattern", "minLength", "maxLength",
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems":
			kept[keyword] = value
		case "items", "additionalProperties":
			if _, flag := value.(bool); !flag {
				value = child(keyword, value)
			}
			kept[keyword] = value
		case "oneOf", "anyOf", "allOf":
			branches, _ := value.([]any)
			kept[keyword] = mapped(branches, func(branch any) any { return child(keyword, branch) })
		case "properties":
			declaredProperties, _ := value.(object)
			properties := object{}
			for name, property := range declaredProperties {
				properties[name] = child("properties."+name, property)
			}
			kept[keyword] = properties
		default:
			*dropped = append(*dropped, path+keyword)
		}
	}
	return kept
}

// checkValue returns a token such as missing_required:sku, or "". Like the Hub it enforces only some keywords.
func checkValue(rules object, value any, path string, depth int) string {
	if depth > maxSchemaDepth {
		return "argument_too_deep:" + path
	}
	if value == nil && rules["nullable"] == true {
		return ""
	}
	if !hasType(rules["type"], value) {
		return "argument_type:" + path
	}
	if choices, ok := rules["enum"].([]any); ok && !slices.ContainsFunc(choices, func(choice any) bool { return reflect.DeepEqual(choice, value) }) {
		return "argument_enum:" + path
	}
	switch value := value.(type) {
	case string:
		return checkRange(float64(units(value)), rules["minLength"], rules["maxLength"], "argument_min_length:"+path, "argument_max_length:"+path)
	case float64:
		return checkRange(value, rules["minimum"], rules["maximum"], "argument_minimum:"+path, "argument_maximum:"+path)
	case []any:
		return checkArray(rules, value, path, depth)
	case object:
		return checkObject(rules, value, path, depth)
	}
	return ""
}

func checkArray(rules object, items []any, path string, depth int) string {
	if len(items) > 1000 {
		return "argument_array_too_large:" + path
	}
	itemRules, _ := rules["items"].(object)
	for i, item := range items {
		if problem := checkValue(itemRules, item, path+"["+strconv.Itoa(i)+"]", depth+1); problem != "" {
			return problem
		}
	}
	return ""
}

func checkObject(rules, values object, path string, depth int) string {
	unknown := "unknown_arguments:"
	if depth > 0 {
		if len(values) > 256 {
			return "argument_object_too_large:" + path
		}
		unknown, path = "unknown_argument:", path+"."
	}
	properties, _ := rules["properties"].(object)
	otherRules, described := rules["additionalProperties"].(object)
	open := depth > 0 && (described || rules["additionalProperties"] == true)
	keys := slices.Sorted(maps.Keys(values))
	for _, key := range keys {
		if properties[key] == nil && !open {
			return unknown + path + key
		}
	}
	required, _ := rules["required"].([]any)
	for _, name := range required {
		key, _ := name.(string)
		if _, given := values[key]; !given {
			return "missing_required:" + path + key
		}
	}
	for _, key := range keys {
		keyRules, declared := properties[key].(object)
		if !declared {
			keyRules = otherRules
		}
		if problem := checkValue(keyRules, values[key], path+key, depth+1); problem != "" {
			return problem
		}
	}
	return ""
}

func hasType(declared, value any) bool {
	if choices, ok := declared.([]any); ok {
		return slices.ContainsFunc(choices, func(choice any) bool { return hasType(choice, value) })
	}
	name, ok := declared.(string)
	if !ok {
		return true
	}
	switch value := value.(type) {
	case string:
		return name == "string"
	case bool:
		return name == "boolean"
	case float64:
		return name == "number" || name == "integer" && value == math.Trunc(value)
	case []any:
		return name == "array"
	case object:
		return name == "object"
	}
	return name == "null"
}

func checkRange(n float64, least, most any, tooLow, tooHigh string) string {
	if low, set := least.(float64); set && n < low {
		return tooLow
	}
	if high, set := most.(float64); set && n > high {
		return tooHigh
	}
	return ""
}
