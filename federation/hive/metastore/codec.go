package metastore

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strconv"

	"github.com/apache/thrift/lib/go/thrift"
)

// A codec moves Go values over a protocol. A struct's fields have their ids in thrift tags.
type codec struct{ thrift.TProtocol }

var wireTypes = map[reflect.Kind]thrift.TType{
	reflect.Bool: thrift.BOOL, reflect.Int16: thrift.I16, reflect.Int32: thrift.I32, reflect.String: thrift.STRING,
	reflect.Struct: thrift.STRUCT, reflect.Pointer: thrift.STRUCT, reflect.Slice: thrift.LIST, reflect.Map: thrift.MAP,
}

func idOf(field reflect.StructField) int16 {
	id, _ := strconv.ParseInt(field.Tag.Get("thrift"), 10, 16)
	return int16(id)
}

// write leaves out nil pointers and empty strings. The binary protocol marks the end of nothing but a struct.
func (c codec) write(ctx context.Context, v reflect.Value) (err error) {
	switch v.Kind() {
	case reflect.Bool:
		return c.WriteBool(ctx, v.Bool())
	case reflect.Int16:
		return c.WriteI16(ctx, int16(v.Int()))
	case reflect.Int32:
		return c.WriteI32(ctx, int32(v.Int()))
	case reflect.String:
		return c.WriteString(ctx, v.String())
	case reflect.Pointer:
		return c.write(ctx, v.Elem())
	case reflect.Slice:
		err = c.WriteListBegin(ctx, wireTypes[v.Type().Elem().Kind()], v.Len())
		for _, element := range v.Seq2() {
			err = cmp.Or(err, c.write(ctx, element))
		}
		return err
	case reflect.Map:
		err = c.WriteMapBegin(ctx, thrift.STRING, thrift.STRING, v.Len())
		for key, value := range v.Seq2() {
			err = cmp.Or(err, c.write(ctx, key), c.write(ctx, value))
		}
		return err
	}
	for field, value := range v.Fields() {
		if kind := value.Kind(); !value.IsZero() || kind != reflect.Pointer && kind != reflect.String {
			err = cmp.Or(err, c.WriteFieldBegin(ctx, "", wireTypes[kind], idOf(field)), c.write(ctx, value))
		}
	}
	return cmp.Or(err, c.WriteFieldStop(ctx))
}

// read takes the strings, lists, maps of strings and structs that answers have. It allocates only for what has arrived.
func (c codec) read(ctx context.Context, sent thrift.TType, v reflect.Value) error {
	if sent != wireTypes[v.Kind()] {
		return fmt.Errorf("its answer has a %v in place of a %v", sent, v.Type())
	}
	switch v.Kind() {
	case reflect.String:
		text, err := c.ReadString(ctx)
		v.SetString(text)
		return err
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return c.read(ctx, sent, v.Elem())
	case reflect.Slice:
		elements, count, err := c.ReadListBegin(ctx)
		for i := 0; i < count && err == nil; i++ {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			err = c.read(ctx, elements, v.Index(i))
		}
		return err
	case reflect.Map:
		keys, values, count, err := c.ReadMapBegin(ctx)
		v.Set(reflect.MakeMap(v.Type()))
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		for i := 0; i < count && err == nil; i++ {
			err = cmp.Or(c.read(ctx, keys, key), c.read(ctx, values, value))
			v.SetMapIndex(key, value)
		}
		return err
	}
	return c.readStruct(ctx, v)
}

func (c codec) readStruct(ctx context.Context, v reflect.Value) error {
	for {
		_, sent, id, err := c.ReadFieldBegin(ctx)
		if err != nil || sent == thrift.STOP {
			return err
		}
		var target reflect.Value
		for field, value := range v.Fields() {
			if idOf(field) == id {
				target = value
				break
			}
		}
		if target.IsValid() {
			err = c.read(ctx, sent, target)
		} else {
			err = c.Skip(ctx, sent)
		}
		if err != nil {
			return err
		}
	}
}
