// The services of tests/long/go_stack. Zipkin's own middleware traces HTTP. The spans for SQL are
// named as zipkin-go-sql names them, and like those they begin once a connection is held.
//
//	store store PORT COLLECTOR CONNECTIONS POSTGRES REDIS PRICING PAYMENTS
//	store pricing PORT COLLECTOR WORKERS
//	store payments PORT
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	_ "github.com/lib/pq"
	"github.com/openzipkin/zipkin-go"
	zipkinhttp "github.com/openzipkin/zipkin-go/middleware/http"
	"github.com/openzipkin/zipkin-go/model"
	reporter "github.com/openzipkin/zipkin-go/reporter/http"
)

var (
	tracer *zipkin.Tracer
	client *zipkinhttp.Client
	db     *sql.DB
	cache  *redis.Pool
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func address(argument int) string { return "127.0.0.1:" + os.Args[argument] }

func lognormal(mean float64) float64 { return mean * math.Exp(0.5*rand.NormFloat64()-0.125) }

func sleep(mean float64) { time.Sleep(time.Duration(lognormal(mean) * float64(time.Second))) }

func traced(ctx context.Context, peer, name, tag, value string, call func()) {
	remote := zipkin.RemoteEndpoint(&model.Endpoint{ServiceName: peer})
	span, _ := tracer.StartSpanFromContext(ctx, name, zipkin.Kind(model.Client), remote)
	if tag != "" {
		span.Tag(tag, value)
	}
	call()
	span.Finish()
}

func get(ctx context.Context, url string) {
	answer := must(client.Do(must(http.NewRequestWithContext(ctx, "GET", url, nil))))
	must(io.Copy(io.Discard, answer.Body))
	answer.Body.Close()
}

func query(ctx context.Context, table string, mean float64) {
	connection := must(db.Conn(ctx))
	defer connection.Close()
	text := "SELECT pg_sleep($1) AS " + table
	traced(ctx, "postgres", "sql/query", "sql.query", text, func() { must(connection.ExecContext(ctx, text, lognormal(mean))) })
}

func price(ctx context.Context) { get(ctx, fmt.Sprintf("http://%s/price/%d", address(7), rand.Intn(500))) }

func product(_ http.ResponseWriter, request *http.Request) {
	ctx, key := request.Context(), "product:"+request.URL.Path[len("/product/"):]
	connection := cache.Get()
	defer connection.Close()
	var found any
	traced(ctx, "redis", "get", "redis.key", key, func() { found = must(connection.Do("GET", key)) })
	if found == nil {
		query(ctx, "products", 0.12)
		price(ctx)
		traced(ctx, "redis", "setex", "redis.key", key, func() { must(connection.Do("SETEX", key, 30, "x")) })
	}
}

// A search with more results takes longer, and prices them three at a time.
func search(_ http.ResponseWriter, request *http.Request) {
	results := 2 + rand.Intn(7)
	query(request.Context(), "matches", 0.012*float64(results))
	var group sync.WaitGroup
	turns := make(chan bool, 3)
	for i := 0; i < results; i++ {
		turns <- true
		group.Add(1)
		go func() {
			defer group.Done()
			price(request.Context())
			<-turns
		}()
	}
	group.Wait()
}

func order(answer http.ResponseWriter, request *http.Request) {
	ctx := request.Context()
	connection := must(db.Conn(ctx))
	defer connection.Close()
	var tx *sql.Tx
	exec := func(text string) {
		traced(ctx, "postgres", "sql/exec", "sql.query", text, func() { must(tx.Exec(text, lognormal(0.03))) })
	}
	traced(ctx, "postgres", "sql/begin_transaction", "", "", func() { tx = must(connection.BeginTx(ctx, nil)) })
	exec("SELECT pg_sleep($1) AS reserve")
	get(ctx, "http://"+address(8)+"/charge")
	if rand.Float64() < 0.04 {
		traced(ctx, "postgres", "sql/rollback", "", "", func() { must(0, tx.Rollback()) })
		answer.WriteHeader(http.StatusInternalServerError)
		return
	}
	exec("SELECT pg_sleep($1) AS record")
	traced(ctx, "postgres", "sql/commit", "", "", func() { must(0, tx.Commit()) })
}

func main() {
	rand.Seed(time.Now().UnixNano())
	role, routes := os.Args[1], http.NewServeMux()
	if role == "payments" {
		log.Fatal(http.ListenAndServe(address(2), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { sleep(0.25) })))
	}
	spans := reporter.NewReporter("http://" + address(3) + "/api/v2/spans")
	tracer = must(zipkin.NewTracer(spans, zipkin.WithLocalEndpoint(must(zipkin.NewEndpoint(role, address(2))))))
	served := zipkinhttp.NewServerMiddleware(tracer)(routes)
	limit := must(strconv.Atoi(os.Args[4]))
	if role == "pricing" {
		workers := make(chan bool, limit)
		routes.HandleFunc("/price/", func(http.ResponseWriter, *http.Request) {
			workers <- true
			sleep(0.07)
			<-workers
		})
	} else {
		http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 100
		client = must(zipkinhttp.NewClient(tracer))
		db = must(sql.Open("postgres", "postgres://shop@"+address(5)+"/postgres?sslmode=disable"))
		db.SetMaxOpenConns(limit)
		db.SetMaxIdleConns(limit)
		cache = &redis.Pool{MaxIdle: 100, Dial: func() (redis.Conn, error) { return redis.Dial("tcp", address(6)) }}
		routes.HandleFunc("/product/", product)
		routes.HandleFunc("/search", search)
		routes.HandleFunc("/order", order)
		routes.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	}
	log.Fatal(http.ListenAndServe(address(2), served))
}
