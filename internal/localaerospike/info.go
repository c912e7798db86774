package localaerospike

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
)

func (s *Server) answerInfo(names string, out *reply) {
	for name := range strings.FieldsSeq(names) {
		out.bytes = fmt.Appendf(out.bytes, "%s\t%s\n", name, s.info(name))
	}
}

func (s *Server) info(name string) string {
	if rest, ok := strings.CutPrefix(name, "truncate:namespace="+Namespace+";set="); ok {
		s.store.truncate(rest)
		return "ok"
	}
	switch name {
	case "build": // from which the client tells what the server can do
		return "8.0.0.0"
	case "node":
		return "A1"
	case "cluster-name":
		return "local"
	case "partition-generation", "peers-generation":
		return "1"
	case "service-clear-std", "service-tls-std", "service-clear-alt", "service-tls-alt":
		return s.Address
	case "peers-clear-std", "peers-tls-std", "peers-clear-alt", "peers-tls-alt":
		return "1,3000,[]"
	case "replicas":
		return Namespace + ":0,1," + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0xff}, partitions/8))
	case "namespaces":
		return Namespace
	case "namespace/" + Namespace:
		var objects int64
		for _, set := range s.store.statistics() {
			objects += set.objects
		}
		return fmt.Sprintf("effective_replication_factor=1;objects=%d", objects)
	case "sets", "sets/" + Namespace:
		var text strings.Builder
		for name, set := range s.store.statistics() {
			if name != "" {
				fmt.Fprintf(&text, "ns=%s:set=%s:objects=%d:truncate_lut=%d;", Namespace, name, set.objects, set.truncated)
			}
		}
		return text.String()
	}
	return "ERROR:4:unrecognized command"
}
